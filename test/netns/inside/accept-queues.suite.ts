// The agent's port under the real supervisor. A stopped process stands for one whose event loop turns slowly.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { REPO, run } from '../../support/run.js';
import { waitFor } from '../../support/wait-for.js';

const SUPERVISE = [process.env.NSPROBE_HELPER!, 'supervise', process.execPath, '--import=tsx'];
const AGENT = [...SUPERVISE, join(REPO, 'test/netns/inside/agent-port.ts'), '--metrics-address=:9797'];
const FAMILIES = {
  IPv4: { host: '127.0.0.1', client: (index: number) => `127.0.${index}.${index + 2}` },
  IPv6: { host: '::1', client: (index: number) => `fd00::${index}:${index + 2}` },
};
const CLIENTS = Array.from({ length: 16 }, (_, index) => index + 1);

const env = { ...process.env, NSPROBE_STATE_DIR: mkdtempSync(join(tmpdir(), 'nsprobe-state-')) };
const sockets: Socket[] = [];
let pid: number;

function connectFrom(localAddress: string, host: string) {
  const socket = connect({ host, port: 9797, localAddress }).on('error', () => undefined);
  sockets.push(socket);
  return socket;
}

/** How many connections wait in each queue that has any. */
async function waiting() {
  const lines = (await run(['ss', '-Hltn'])).stdout.trim().split('\n');
  return lines.map((line) => Number(line.split(/\s+/)[1])).filter((count) => count > 0);
}

beforeAll(async () => {
  for (const index of [0, ...CLIENTS])
    await run(['ip', 'address', 'add', FAMILIES.IPv6.client(index), 'dev', 'lo', 'nodad']);
  const supervisor = spawn(AGENT[0]!, AGENT.slice(1), { env, stdio: ['ignore', 'pipe', 'inherit'] });
  pid = Number(String(await once(supervisor.stdout, 'data')));
});
afterEach(async () => {
  for (const socket of sockets.splice(0)) socket.destroy();
  process.kill(pid, 'SIGCONT');
  await waitFor('the queues to empty', async () => (await waiting()).length === 0);
});
afterAll(() => {
  process.kill(pid, 'SIGKILL');
  rmSync(env.NSPROBE_STATE_DIR, { recursive: true });
});

it.for(Object.entries(FAMILIES))('lets others in while one address has filled its queue: %s', async ([, family]) => {
  process.kill(pid, 'SIGSTOP');
  for (let count = 0; count < 600; count++) connectFrom(family.client(0), family.host);
  await waitFor('a queue to fill', async () => (await waiting()).some((count) => count > 32));
  expect(await waiting()).toEqual([33]);

  // Each has one chance in 32 of sharing that queue, so not all are waited for.
  const others = CLIENTS.map((index) => connectFrom(family.client(index), family.host));
  await waitFor('other clients to get in', () => others.some(({ connecting }) => !connecting));
  const client = others.find(({ connecting }) => !connecting)!;
  client.write('GET /healthz HTTP/1.1\r\n\r\n');
  process.kill(pid, 'SIGCONT');
  expect(String(await once(client, 'data'))).toMatch(/^HTTP\/1.1 200 /);
});

it('does not let a second agent share the port', async () => {
  const NSPROBE_STATE_DIR = mkdtempSync(join(env.NSPROBE_STATE_DIR, 'second-'));
  const { code, stderr } = await run(AGENT, { env: { NSPROBE_STATE_DIR }, allowFailure: true });
  expect([code, stderr]).toEqual([1, expect.stringContaining('EADDRINUSE')]);
});
