import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readlinkSync } from 'node:fs';
import type { Socket } from 'node:net';
import { afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { helperPath } from '../../../src/launcher/helper-path.js';
import { encodeFrames, TO_HELPER } from '../../../src/transport/frames.js';
import { type Helper, helperCount } from '../../../src/transport/helper.js';
import {
  descriptorsOf,
  failureOf,
  freeze,
  helperFor,
  idle,
  inodeOf,
  isGone,
  POD_IPV4,
  POD_IPV6,
  Sandbox,
  SILENT_IP,
  statusOf,
} from '../../support/netns/sandbox.js';
import { knock, listenTo, openStream } from '../../support/probes/streams.js';

const at = (port: number, address = '127.0.0.1') => ({ address, port });
/** Two sockets to the agent, and two for questions to the kernel. */
const AT_REST = 4;

let pod: Sandbox;
let helper: Helper;

beforeAll(async () => {
  pod = await Sandbox.create();
  const tellAddress = (peer: Socket) => peer.end(`${peer.localAddress!} ${peer.localPort!}`);
  await Promise.all([pod.listen('0.0.0.0', 80, tellAddress), pod.listen('::', 81, tellAddress)]);
  helper = await pod.helper();
});
afterEach(() => vi.unstubAllEnvs());

describe('confinement', () => {
  it('is in the namespace that it was given, and the agent is not', () => {
    expect(inodeOf(helper.pid)).toBe(inodeOf(pod.pid));
    expect(inodeOf('self')).not.toBe(inodeOf(pod.pid));
  });

  it('has no capability, can gain none, and has a filter of its own', () => {
    for (const set of ['CapEff', 'CapPrm', 'CapInh', 'CapAmb']) expect(statusOf(helper.pid, set)).toMatch(/^0+$/);
    expect(statusOf(process.pid, 'CapEff')).not.toMatch(/^0+$/);
    expect(['NoNewPrivs', 'Seccomp', 'Threads'].map((field) => statusOf(helper.pid, field))).toEqual(['1', '2', '1']);
  });

  it('holds only its own sockets', () => {
    const kinds = descriptorsOf(helper.pid).map((fd) => readlinkSync(`/proc/${helper.pid}/fd/${fd}`).split(':')[0]);
    expect(kinds).toEqual(Array(AT_REST).fill('socket'));
  });

  it.for(['10.9.0.3', '10.8.0.1', '10.9.0.255', 'fd00:9::3', 'fd00:8::1', '::ffff:10.9.0.3', '224.0.0.1'])(
    'does not try to connect to %s, which the namespace does not hold',
    async (address) => {
      expect(await failureOf(listenTo(helper, at(80, address)))).toBe('pod: NOT_LOCAL');
    },
  );

  it('goes by the addresses that the namespace holds now', async () => {
    await pod.run(['ip', 'address', 'add', '10.9.0.4', 'dev', 'eth0']);
    expect(await failureOf(knock(helper, at(80, '10.9.0.4')))).toBe('no failure');
    await pod.run(['ip', 'address', 'del', '10.9.0.4/32', 'dev', 'eth0']);
    expect(await failureOf(knock(helper, at(80, '10.9.0.4')))).toBe('pod: NOT_LOCAL');
  });
});

describe('connections', () => {
  it.for([at(80), at(80, POD_IPV4), at(81, '::1'), at(81, POD_IPV6)])('reaches $address', async (endpoint) => {
    expect(await listenTo(helper, endpoint)).toBe(`${endpoint.address} ${endpoint.port}`);
  });

  it('ends a knock with FIN, even if a greeting lies unread', async () => {
    const slow = await Sandbox.create();
    const seen: string[] = [];
    await slow.listen('0.0.0.0', 25, (peer) => {
      peer.on('end', () => seen.push('FIN')).on('error', () => seen.push('RST'));
      peer.resume().write('220 hello\r\n', () => seen.push('greeted'));
    });
    // The address answers only once the helper is stopped, so the greeting is sure to come first.
    const own = await slow.helper();
    const knocked = knock(own, at(25, SILENT_IP));
    await expect.poll(() => descriptorsOf(own.pid)).toHaveLength(AT_REST + 1);
    await freeze(own.pid);
    await slow.run(['ip', 'address', 'add', SILENT_IP, 'dev', 'lo']);
    await expect.poll(() => seen).toEqual(['greeted']);
    process.kill(own.pid, 'SIGCONT');
    await knocked.finally(() => own.stop());
    await expect.poll(() => seen.length).toBeGreaterThan(1);
    expect(seen[1]).toBe('FIN');
  });

  it.for([
    ['an exchange', listenTo],
    ['a knock', knock],
  ] as const)('blames the pod when %s is refused or unanswered', async ([, connect]) => {
    expect(await failureOf(connect(helper, at(1)))).toBe('pod: ECONNREFUSED');
    expect(await failureOf(connect(helper, at(80, '::1')))).toBe('pod: ECONNREFUSED');
    expect(await failureOf(connect(helper, at(80, SILENT_IP), 50))).toBe('pod: ETIMEDOUT');
  });

  it.for(['127.0.0.1', '::1'])('counts a connection from %s to itself as refused', async (address) => {
    const narrow = await Sandbox.create();
    await narrow.run(['sh', '-c', 'echo 40000 40000 >/proc/sys/net/ipv4/ip_local_port_range']);
    const own = await narrow.helper();
    expect(await failureOf(knock(own, at(40000, address)))).toBe('pod: ECONNREFUSED');
    expect(await failureOf(listenTo(own, at(40000, address)))).toBe('pod: ECONNREFUSED');
    own.stop();
    // An ordinary client does reach itself here, which also shows that the port was left free.
    const connect = `require('net').connect(40000, process.argv[1], function () { console.log(this.localPort); this.destroy(); })`;
    expect((await narrow.run([process.execPath, '-e', connect, address])).stdout).toBe('40000\n');
  });

  it.for(['127.0.0.1', '::1', POD_IPV6])(
    "takes a pod with no free port for the agent's trouble, at %s",
    async (address) => {
      const full = await Sandbox.create();
      await full.run(['sh', '-c', 'echo 40000 40000 >/proc/sys/net/ipv4/ip_local_port_range']);
      const everywhere = address.includes(':') ? '::' : '0.0.0.0';
      await Promise.all([full.listen(everywhere, 80), full.listen(everywhere, 40000)]);
      const own = await full.helper();
      expect(await failureOf(knock(own, at(80, address)))).toBe('agent: resources');
      expect(await failureOf(listenTo(own, at(80, address)))).toBe('agent: resources');
      own.stop();
    },
  );

  it('blames a pod that has no ::1, although Linux gives the same error', async () => {
    const ipv4Only = await Sandbox.create();
    await ipv4Only.run(['ip', 'address', 'del', '::1', 'dev', 'lo']);
    await ipv4Only.run(['sh', '-c', 'echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6']);
    const own = await ipv4Only.helper();
    expect(await failureOf(knock(own, at(80, '::1')))).toBe('pod: EADDRNOTAVAIL');
    own.stop();
  });

  it("keeps a socket's buffer small, whatever the pod's default", async () => {
    const greedy = await Sandbox.create();
    await greedy.run(['sh', '-c', 'echo 4096 50000000 50000000 >/proc/sys/net/ipv4/tcp_rmem']);
    await greedy.listen('0.0.0.0', 80, (peer) => peer.once('data', () => peer.end(Buffer.alloc(2 ** 20))));
    const own = await greedy.helper();
    const { stream, connected, said } = openStream(own, at(80), { purpose: 'send' });
    await connected;
    const { stdout } = await greedy.run(['ss', '--tcp', '--memory', 'dport', '=', ':80']);
    expect(stdout).toMatch(/,rb32768,/);
    stream.write(Buffer.from('!'));
    expect(await said).toHaveLength(2 ** 20);
    own.stop();
  });

  it('matches thousands of mixed replies to their requests, and keeps no descriptor', async () => {
    const before = descriptorsOf(process.pid).length;
    const request = async (n: number) => {
      const address = `127.1.${n >> 8}.${n & 255}`;
      if (n % 50 === 0) return [await failureOf(listenTo(helper, at(80, SILENT_IP), 5)), 'pod: ETIMEDOUT'];
      if (n % 3 === 0) return [await failureOf(listenTo(helper, at(1, address))), 'pod: ECONNREFUSED'];
      if (n % 3 === 1) return [await failureOf(knock(helper, at(81, '::1'))), 'no failure'];
      return [await listenTo(helper, at(80, address)), `${address} 80`];
    };
    const outcomes: unknown[][] = [];
    let next = 0;
    const lane = async () => {
      while (next < 3000) outcomes.push(await request(next++));
    };
    await Promise.all(Array.from({ length: 32 }, lane));
    expect(outcomes).toHaveLength(3000);
    expect(outcomes.filter(([got, wanted]) => got !== wanted)).toEqual([]);
    await expect.poll(() => descriptorsOf(helper.pid)).toHaveLength(AT_REST);
    await expect.poll(() => descriptorsOf(process.pid).length).toBeLessThanOrEqual(before);
  });

  it("takes a full queue for the agent's trouble", async () => {
    const busy = await pod.helper();
    const waiting = Array.from({ length: 64 }, () => failureOf(knock(busy, at(80, SILENT_IP))));
    expect(await failureOf(knock(busy, at(80)))).toBe('agent: resources');
    busy.stop();
    expect(new Set(await Promise.all(waiting))).toEqual(new Set(['agent: helper_exited']));
  });
});

describe('its end', () => {
  async function spawnWithNamespace(file: string, ...args: string[]) {
    const fd = openSync(pod.path, 'r');
    const child = spawn(file, args, { stdio: ['pipe', 'pipe', 'inherit', fd] });
    closeSync(fd);
    const [started] = (await once(child.stdout!, 'data')) as [Buffer];
    return { child, pid: started.readUInt32LE(12) };
  }

  it('exits when its channel closes', async () => {
    const { child } = await spawnWithNamespace(helperPath(), 'enter');
    child.stdin!.end();
    expect(await once(child, 'exit')).toEqual([0, null]);
  });

  it('exits on a malformed frame', async () => {
    const { child } = await spawnWithNamespace(helperPath(), 'enter');
    const open = { type: TO_HELPER.open, detail: 0, stream: 1, first: 1000, second: 80 };
    child.stdin!.write(encodeFrames([{ ...open, payload: Buffer.from('localhost') }]));
    expect(await once(child, 'exit')).toEqual([2, null]);
  });

  it.for(['running', 'stopped'])('dies with its parent while %s', async (state) => {
    // Its channel stays open, in a process that outlives the parent.
    const { child, pid } = await spawnWithNamespace('sh', '-c', 'sleep 60 | "$0" enter; true', helperPath());
    expect(inodeOf(pid)).toBe(inodeOf(pod.pid));
    if (state === 'stopped') await freeze(pid);
    child.kill('SIGKILL');
    await expect.poll(() => isGone(pid)).toBe(true);
  });

  it('goes on after a stop during a connect', async () => {
    const paused = await pod.helper();
    const pending = failureOf(knock(paused, at(80, SILENT_IP)));
    await expect.poll(() => descriptorsOf(paused.pid)).toHaveLength(AT_REST + 1);
    await freeze(paused.pid);
    process.kill(paused.pid, 'SIGCONT');
    await knock(paused, at(80));
    paused.stop();
    await pending;
  });

  it.for([
    ['SIGSTOP', 'helper_unresponsive'],
    ['SIGKILL', 'helper_exited'],
  ] as const)('blames the agent after %s, says so once, and ends only that helper', async ([signal, cause]) => {
    const onLost = vi.fn();
    const victim = await pod.helper({ onLost });
    if (signal === 'SIGSTOP') await freeze(victim.pid);
    const pending = failureOf(listenTo(victim, at(80, SILENT_IP), signal === 'SIGSTOP' ? 1 : undefined));
    process.kill(victim.pid, signal);
    expect(await pending).toBe(`agent: ${cause}`);
    expect(await failureOf(knock(victim, at(80)))).toBe(`agent: ${cause}`);
    await expect.poll(helperCount).toBe(1);
    expect([isGone(victim.pid), victim.alive, onLost.mock.calls.length]).toEqual([true, false, 1]);
    await knock(helper, at(80));
  });

  it.for(['/no/such/helper', '/dev/null', '/bin/false'])('signals nobody when %s fails to start', async (path) => {
    const bystander = await idle();
    vi.stubEnv('NSPROBE_HELPER', path);
    expect(await failureOf(pod.helper())).toMatch(/^agent: helper_(spawn|exited)$/);
    await knock(helper, at(80));
    expect(isGone(bystander.pid)).toBe(false);
    await expect.poll(helperCount).toBe(1);
  });

  it('does not start on a namespace of another kind', async () => {
    await expect(helperFor('/proc/self/ns/mnt')).rejects.toThrow('setns step failed with EINVAL');
  });
});
