// Runs in each costly pod, with the names of its servers as arguments. It prints `probed` at the first connection.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { serverPort, STARTED_PORT } from './ports.js';
import { SERVERS } from './servers.js';

const keys = { key: readFileSync('/key.pem', 'utf8'), cert: readFileSync('/cert.pem', 'utf8') };
const servers = process.argv.slice(2).map((name) => SERVERS[name]!(keys));

// Process 1 ignores a signal that it has no handler for.
process.on('SIGTERM', () => process.exit());
void Promise.race(servers.map((server) => once(server, 'connection'))).then(() => console.log('probed'));
await Promise.all(servers.map((server, index) => once(server.listen(serverPort(index), '::'), 'listening')));
createServer((socket) => socket.destroy()).listen(STARTED_PORT, '::');
