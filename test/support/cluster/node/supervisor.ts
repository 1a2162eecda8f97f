// Runs inside the node, until its standard input closes. Over a Unix socket it starts and stops the node's services,
// signals processes, and relays TCP (HTTP CONNECT), so that a test reaches into the node without forking.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, openSync, closeSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { accountingCgroup } from './cgroups.js';

const state = process.argv[2]!;
const running = new Map<string, ChildProcess>();

function start(service: string): void {
  if (running.has(service)) return;
  const commands = JSON.parse(readFileSync(join(state, 'services.json'), 'utf8')) as Record<string, string[]>;
  const cgroup = accountingCgroup(state, service);
  mkdirSync(cgroup, { recursive: true });
  const log = openSync(join(state, `${service}.log`), 'a');
  const joinCgroup = ['-c', 'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroup];
  const child = spawn('sh', [...joinCgroup, ...commands[service]!], { cwd: state, stdio: ['ignore', log, log] });
  closeSync(log);
  running.set(service, child);
  child.on('exit', () => running.delete(service));
}

async function stop(service: string, signal: string): Promise<void> {
  const child = running.get(service);
  if (!child) return;
  child.kill(signal as NodeJS.Signals);
  await once(child, 'exit');
}

async function handle([verb, subject = '', signal = '']: string[]): Promise<number | undefined> {
  if (verb === 'start') start(subject);
  if (verb === 'stop') await stop(subject, signal);
  if (verb === 'kill') process.kill(Number(subject), signal);
  return running.get(subject)?.pid;
}

createServer((request, response) => {
  handle(request.url!.split('/').slice(1)).then(
    (pid) => response.end(String(pid ?? '')),
    (error: unknown) => response.writeHead(500).end(String(error)),
  );
})
  .on('connect', (request, client) => {
    const [, host, port] = request.url!.split('/');
    const server = connect({ host, port: Number(port), noDelay: true, allowHalfOpen: true });
    let connected = false;
    server.on('connect', () => {
      connected = true;
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(server).pipe(client);
    });
    server.on('error', (error) => (connected ? client.destroy() : client.end(`HTTP/1.1 502 ${error.message}\r\n\r\n`)));
    client.on('error', () => undefined).on('close', () => server.destroy());
  })
  .listen(join(state, 'supervisor.sock'));

process.stdin.on('close', () => process.exit()).resume();
