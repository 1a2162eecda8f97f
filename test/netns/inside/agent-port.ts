// The agent's server with no agent behind it. It prints its process id once it listens.
import { serveTelemetry } from '../../../src/telemetry/server.js';

const metrics = { contentType: 'text/plain', render: () => Promise.resolve('') };
await serveTelemetry({ host: undefined, port: 9797 }, { problem: undefined, metrics }, console.error);
console.log(process.pid);
