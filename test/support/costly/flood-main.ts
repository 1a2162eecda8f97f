// Runs in a flooding pod. It prints `connections N` each second, and stops flooding after the time that it is given.
import { flood, type FloodKind, type FloodTarget } from './floods.js';

const { kinds, target, seconds } = JSON.parse(process.argv[2]!) as {
  kinds: FloodKind[];
  target: FloodTarget;
  seconds: number;
};

// Process 1 ignores a signal that it has no handler for.
process.on('SIGTERM', () => process.exit());
let connections = 0;
setInterval(() => console.log(`connections ${connections}`), 1000);
await Promise.all(kinds.map((kind) => flood(kind, target, AbortSignal.timeout(seconds * 1000), () => connections++)));
process.exit();
