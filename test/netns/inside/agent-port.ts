// The agent's server with no agent behind it. It prints its process id once it listens.
import { serveAgent } from '../../../src/telemetry/server.js';

const metrics = { contentType: 'text/plain', render: () => Promise.resolve('') };
await serveAgent({ host: undefined, port: 9797 }, { ready: true, metrics }, console.error);
console.log(process.pid);
