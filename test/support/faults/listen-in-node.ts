import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Server } from 'node:net';
import { cluster } from '../cluster/index.js';
import { NODE_IPV4 } from '../cluster/node/addresses.js';

/** A socket stays in the namespace where it was made, so a process in the node opens it and hands it over. */
export async function listenInNode(): Promise<Server> {
  const script = `const server = net.createServer().listen(0, '${NODE_IPV4}', () => process.send('', server, process.exit))`;
  const [file, ...args] = cluster.node.enter([process.execPath, '--eval', script]);
  const child = spawn(file!, args, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const [message] = await Promise.all([once(child, 'message'), once(child, 'exit')]);
  return message[1] as Server;
}
