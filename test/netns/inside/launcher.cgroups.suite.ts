import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { afterEach, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { ExitWatch } from '../../../src/launcher/exit-watch.js';
import { throughLauncher } from '../../../src/launcher/helper-channel.js';
import { helperPath } from '../../../src/launcher/helper-path.js';
import { type Entrance, naming, ping, sendOrder } from '../../../src/launcher/orders.js';
import { PodFiles } from '../../../src/launcher/pod-files.js';
import { statOf } from '../../../src/proc/process.js';
import { Scanner } from '../../../src/proc/scanner.js';
import { Helper, helperCount } from '../../../src/transport/helper.js';
import { systemClock } from '../../../src/util/clock.js';
import { FakeClock } from '../../support/fake-clock.js';
import {
  changeling,
  container,
  containerWithInit,
  descriptorsOf,
  freeze,
  idle,
  inodeOf,
  isGone,
  moveTo,
  newContainerId,
  POD_UID,
  Sandbox,
  statusOf,
} from '../../support/netns/sandbox.js';
import { compileHostile } from '../../support/native/compile.js';
import { listenTo } from '../../support/probes/streams.js';
import { run } from '../../support/run.js';
import { waitFor } from '../../support/wait-for.js';

const SOCKET = '@'.padEnd(108, 'launcher');
const AGENT_UID = 60973;
const launcher = { socketPath: () => Promise.resolve(SOCKET) };
/** It shows what it may do, and then repeats what it is sent. */
const STOPPER = ['sh', '-c', 'grep CapEff /proc/self/status; ls /proc/$$/fd; exec cat'];

const WITHOUT_CAPABILITIES = ['setpriv', '--bounding-set=-all', '--inh-caps=-all'];

let pod: Sandbox;
let entrance: Entrance;
let running: { pid: number; exited: Promise<unknown>; atRest: number };

async function startLauncher(stopper = STOPPER) {
  const child = spawn(helperPath(), ['launcher', SOCKET, String(AGENT_UID), ...stopper]);
  await once(child.stdout, 'data');
  running = { pid: child.pid!, exited: once(child, 'exit'), atRest: descriptorsOf(child.pid!).length };
}

async function stopLauncher(signal: NodeJS.Signals) {
  process.kill(running.pid, signal);
  return running.exited;
}

async function entranceTo(namespacePid: number, cgroupOf = (id: string) => id): Promise<Entrance> {
  const containerId = newContainerId();
  const { pid } = await container(namespacePid, cgroupOf(containerId));
  return { podUid: POD_UID, containerId, pid, startTime: (await statOf(pid))!.startTime };
}

const enter = (through: Entrance) => Helper.start(throughLauncher(launcher, through));
const childrenOfLauncher = () =>
  readFileSync(`/proc/${running.pid}/task/${running.pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
const childNamed = (name: string) =>
  waitFor(name, () => childrenOfLauncher().find((pid) => statusOf(pid, 'Name') === name));
/** Whether a root process with no capability, as in any pod with hostPID, can reach its files. */
const isOpenToRoot = async (pid: number) =>
  (await run([...WITHOUT_CAPABILITIES, 'ls', `/proc/${pid}/root/`], { allowFailure: true })).code === 0;
const clientCount = () => descriptorsOf(running.pid).length - running.atRest;

beforeAll(async () => {
  pod = await Sandbox.create();
  await pod.listen('127.0.0.1', 80, (peer) => peer.end('hello'));
  entrance = await entranceTo(pod.pid);
});
beforeEach(() => startLauncher());
afterEach(async () => {
  await expect.poll(helperCount).toBe(0);
  await expect.poll(clientCount, { message: 'descriptors left in the launcher' }).toBe(0);
  expect(await stopLauncher('SIGTERM')).toEqual([0, null]);
});

describe('a helper', () => {
  it("is the launcher's child, is confined, and goes on while the launcher is frozen", async () => {
    const helper = await enter(entrance);
    expect(inodeOf(helper.pid)).toBe(inodeOf(pod.pid));
    const fields = ['PPid', 'CapPrm', 'NoNewPrivs', 'Seccomp'].map((field) => statusOf(helper.pid, field));
    expect(fields).toEqual([String(running.pid), '0'.repeat(16), '1', '2']);
    expect(descriptorsOf(helper.pid)).toHaveLength(4);
    await freeze(running.pid);
    expect(await listenTo(helper, { address: '127.0.0.1', port: 80 })).toBe('hello');
    process.kill(running.pid, 'SIGCONT');
    helper.stop();
  });

  it('is ended when the agent lets go of it, even if it is frozen', async () => {
    const helper = await enter(entrance);
    await freeze(helper.pid);
    helper.stop();
    await expect.poll(() => isGone(helper.pid)).toBe(true);
  });

  it.for(['SIGTERM', 'SIGKILL'] as const)('ends when the launcher gets %s, even if it is frozen', async (signal) => {
    const helper = await enter(entrance);
    await freeze(helper.pid);
    await stopLauncher(signal);
    await expect.poll(() => [isGone(helper.pid), helper.alive]).toEqual([true, false]);
    await expect(enter(entrance)).rejects.toThrow('cannot reach the launcher (ECONNREFUSED)');
    await startLauncher();
  });

  it("is refused the node's namespace and the launcher's own", async () => {
    await expect(enter(await entranceTo(1))).rejects.toThrow("in the node's network namespace");
    await expect(enter(await entranceTo(process.pid))).rejects.toThrow("in the agent's own network namespace");
  });

  it("is refused a process of another container or pod, of none, or CRI-O's monitor", async () => {
    const monitor = await entranceTo(pod.pid, (id) => `crio-conmon-${id}.scope`);
    const outside = { ...entrance, ...(await statOf(pod.pid))! };
    const ofNoPod = await entranceTo(pod.pid, (id) => `/docker/${id}`);
    const misnamed = [{ containerId: newContainerId() }, { podUid: randomUUID() }].map((name) => ({
      ...entrance,
      ...name,
    }));
    for (const wrong of [...misnamed, outside, ofNoPod, monitor]) {
      await expect(enter(wrong)).rejects.toThrow("not in the cgroup of that pod's container");
    }
  });

  it('is refused a process that has been replaced, or has gone', async () => {
    await expect(enter({ ...entrance, startTime: entrance.startTime + 1 })).rejects.toThrow('has ended');
    await expect(enter({ ...entrance, pid: 2 ** 30 })).rejects.toThrow('has ended');
  });
});

describe('a reader', () => {
  // Nobody serves the FUSE mount, so whatever touches it hangs.
  const FILES = `mount -t tmpfs run /run; mkdir -p /run/nsprobe/..data /run/nsprobe/hung /run/nsprobe/proc; cd /run/nsprobe
    echo outside >../token; printf secret >..data/key; ln -s ..data/key key; head -c 65536 /dev/zero >largest
    ln -s ../token up; ln -s /run/token absolute; ln -s loop loop; mkfifo fifo; mknod device c 1 5; truncate -s 1T huge
    printf a >private; chown 1 private; chmod 600 private; mount --bind /proc proc
    exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other none hung`;
  /** The suite is the launcher's parent, and so has kubelet's mounts, as a runtime does. */
  const VOLUMES = `/mnt/pods/${POD_UID}/volumes/kubernetes.io~`;
  const OF_KUBELET = {
    secret: `${VOLUMES}secret/a`,
    projected: `${VOLUMES}projected/a`,
    'empty-dir': `${VOLUMES}empty-dir/a`,
    others: `/mnt/pods/${randomUUID()}/volumes/kubernetes.io~secret/a`,
  };
  const USERS_FILES = `mount -t tmpfs run /run; mkdir /run/nsprobe; cd /run/nsprobe; mkdir -m 700 closed
    for file in mine shared roots closed/open; do printf text >$file; done
    chmod 600 mine roots; chown 1000 mine; chmod 640 shared; chgrp 3000 shared
    ${Object.entries(OF_KUBELET)
      .map(([name, path]) => `mkdir ${name}; mount --bind ${path} ${name}`)
      .join('\n')}`;
  const clock = new FakeClock();
  let rooted: Entrance, user: Entrance;
  let files: PodFiles;
  const read = (path: string) => files.read(rooted.containerId, path);
  const filesOf = (first: Entrance) =>
    new PodFiles(POD_UID, { firstProcessOf: () => Promise.resolve({ ...first, isInit: false }) }, launcher, clock);

  async function containerWith(script: string, ...through: string[]): Promise<Entrance> {
    const containerId = newContainerId();
    const started = await idle('unshare', '--mount', 'sh', '-ec', `${script}; exec "$@"`, 'sh', ...through);
    return { ...(await statOf(moveTo(containerId, started).pid))!, podUid: POD_UID, containerId };
  }

  beforeAll(async () => {
    const mount = (path: string) =>
      `mkdir -p ${path}; mount -t tmpfs volume ${path}; printf text >${path}/key; chmod 400 ${path}/key`;
    await run(['sh', '-ec', ['mount -t tmpfs kubelet /mnt', ...Object.values(OF_KUBELET).map(mount)].join('\n')]);
    rooted = await containerWith(FILES);
    user = await containerWith(USERS_FILES, 'setpriv', '--reuid=1000', '--regid=1000', '--groups=2000,3000');
    files = filesOf(rooted);
  });

  it("follows a Secret volume's links, up to 64 KiB", async () => {
    expect([String(await read('key')), (await read('largest')).length]).toEqual(['secret', 65536]);
  });

  it.for([
    ['../token', /leaves \/run\/nsprobe|EPROTO/],
    ['up', 'leaves /run/nsprobe'],
    ['absolute', 'is absolute'],
    ['loop', 'loop of links'],
    ['proc/self/root/run/token', 'a link of /proc'],
    ['proc/version', 'not a regular file'],
    ['fifo', 'not a regular file'],
    ['device', 'not a regular file'],
    ['..data', 'not a regular file'],
    ['huge', 'over 64 KiB'],
    ['private', 'may not be read'],
    ['none', 'does not exist'],
  ] as const)('is refused %s', async ([path, cause]) => {
    await expect(read(path)).rejects.toThrow(cause);
  });

  it.for([
    ['its user', 'mine', true],
    ['one of its groups', 'shared', true],
    ['root alone', 'roots', false],
    ['all, in a folder of root alone', 'closed/open', false],
    ['root alone, in a Secret of its own', 'secret/key', true],
    ['root alone, in a projected volume of its own', 'projected/key', true],
    ["root alone, in another pod's Secret", 'others/key', false],
    ['root alone, in an emptyDir of its own', 'empty-dir/key', false],
  ] as const)('for a container that is not root, reads a file for %s: %s, %s', async ([, path, isRead]) => {
    const outcome = await filesOf(user).read(user.containerId, path).then(String, String);
    expect(outcome).toMatch(isRead ? /^text$/ : /may not be read by the container's user/);
  });

  it('is refused a /run/nsprobe that is a link', async () => {
    const linked = await containerWith('mount -t tmpfs run /run; ln -s / /run/nsprobe');
    await expect(filesOf(linked).read(linked.containerId, 'etc/passwd')).rejects.toThrow('is a link');
  });

  it('keeps one capability, cannot be traced, and ends by itself if the agent never hangs up', async () => {
    const socket = await sendOrder(launcher, `file ${naming(rooted)} hung/key`);
    const reader = await childNamed('nsprobe-reader');
    await expect.poll(() => statusOf(reader, 'CapEff')).toBe('0000000000000080');
    expect(await isOpenToRoot(reader)).toBe(false);
    await once(socket.resume(), 'close');
    expect(isGone(reader)).toBe(true);
  });

  it('is refused a process of another container', async () => {
    await expect(files.read(newContainerId(), 'key')).rejects.toThrow("cannot reach the container's files");
  });

  it('that hangs is timed out and ended, and holds up no other', async () => {
    const hung = read('hung/key').catch(String);
    // One timer for the read, and one for its reader.
    await expect.poll(() => clock.pendingTimers).toBe(2);
    expect(String(await read('key'))).toBe('secret');
    await clock.advance(5000);
    expect(await hung).toContain('could not be read in 5 s');
  });
});

describe('an order', () => {
  it.for(['', 'PING', 'ping 1', 'watch', 'watch -1', 'watch 1 2', 'read /etc/passwd', 'x'.repeat(5000), 'ping\nping'])(
    'such as %j gets its client dropped',
    async (order) => {
      await expect(sendOrder(launcher, order)).rejects.toThrow(/EPROTO|ECONNRESET/);
      await ping(launcher);
    },
  );

  it('that passes a socket which is slow to close holds up no other', async () => {
    const hostile = spawn(await compileHostile(), ['linger', SOCKET]);
    expect(String(await once(hostile.stdout, 'data'))).toBe('"passed"\n');
    await ping(launcher);
    await expect.poll(clientCount).toBe(0);
    await ping(launcher);
    hostile.kill();
  });

  it('that never comes holds up no other', async () => {
    const silent = connect(SOCKET.replace('@', '\0'));
    await once(silent, 'connect');
    await ping(launcher);
    silent.destroy();
  });

  it("is taken from the agent's user, and from no other", async () => {
    // By its descriptor, since another user may not be able to reach the program's folder.
    const pingAs = async (uid: number) => {
      const script = `exec setpriv --reuid=${uid} /proc/self/fd/5 ping "$1" 5<"$0"`;
      return (await run(['sh', '-c', script, helperPath(), SOCKET], { allowFailure: true })).code === 0;
    };
    expect([await pingAs(AGENT_UID), await pingAs(AGENT_UID + 1)]).toEqual([true, false]);
  });
});

describe('a stopper', () => {
  it("has no capability and none of the launcher's descriptors, and ends with its connection", async () => {
    const watch = await sendOrder(launcher, `watch ${pod.pid}`);
    const socket = await sendOrder(launcher, 'stopper');
    let said = '';
    socket.on('data', (chunk: Buffer) => (said += chunk.toString())).resume();
    socket.write('a call\n');
    // The three standard ones, and any that whoever runs the tests hands down to every process.
    const { stdout: usual } = await run(['sh', '-c', 'ls /proc/$$/fd; true']);
    await expect.poll(() => said).toBe(`CapEff:\t${'0'.repeat(16)}\n${usual}a call\n`);
    for (const each of [socket, watch]) each.destroy();
    await expect.poll(clientCount).toBe(0);
  });

  it('can signal no process and open no network socket, and cannot be traced', async () => {
    const tries = `const attempt = (act) => new Promise(act).then(() => 'allowed', (error) => error.code);
      Promise.all([
        attempt((done) => done(process.kill(process.ppid, 0))),
        attempt((done, fail) => require('net').createServer().on('error', fail).listen(0, '127.0.0.1', done)),
      ]).then((outcomes) => console.log(outcomes.join()));
      process.stdin.resume();`;
    await stopLauncher('SIGTERM');
    await startLauncher([process.execPath, '-e', tries]);
    const socket = await sendOrder(launcher, 'stopper');
    expect(String(await once(socket.resume(), 'data'))).toBe('EPERM,EPERM\n');
    const [stopper] = childrenOfLauncher();
    expect([await isOpenToRoot(stopper!), await isOpenToRoot((await idle(...WITHOUT_CAPABILITIES)).pid)]).toEqual([
      false,
      true,
    ]);
    socket.destroy();
  });

  it('is one of three at most', async () => {
    const sockets = await Promise.all([1, 2, 3].map(() => sendOrder(launcher, 'stopper')));
    await expect(sendOrder(launcher, 'stopper')).rejects.toThrow('at its limit');
    for (const socket of sockets) socket.destroy();
  });
});

describe("a container's exit", () => {
  const onExit = vi.fn();
  let id: string;
  let watch: ExitWatch;

  /** A watch holds a connection and a pidfd in the launcher. */
  const isWatched = () => expect.poll(clientCount).toBe(2);

  async function startWatching(hostPID = false) {
    watch.update([id], hostPID);
    await isWatched();
  }

  beforeEach(() => {
    onExit.mockClear();
    id = newContainerId();
    watch = new ExitWatch({
      podUid: POD_UID,
      scanner: new Scanner(systemClock, () => new Set([id])),
      launcher,
      clock: systemClock,
      onExit,
    });
    return () => watch.update([], false);
  });

  it('is told when its process 1 ends, whatever else is left in its cgroup', async () => {
    const init = await containerWithInit(pod.pid, id);
    await container(pod.pid, id);
    await startWatching();
    await init.kill();
    await expect.poll(() => onExit.mock.calls).toEqual([[id]]);
  });

  it.for([
    ['a shared PID namespace', container, false],
    ['hostPID', containerWithInit, true],
  ] as const)('is told, with %s, only once every process has ended', async ([, start, hostPID]) => {
    const [first, second] = [await start(pod.pid, id), await container(pod.pid, id)];
    await startWatching(hostPID);
    await first.kill();
    const watchedPids = () =>
      descriptorsOf(running.pid).map(
        (fd) => /^Pid:\t(\d+)/m.exec(readFileSync(`/proc/${running.pid}/fdinfo/${fd}`, 'utf8'))?.[1],
      );
    await expect.poll(watchedPids).toContain(String(second.pid));
    expect(onExit).not.toHaveBeenCalled();
    await second.kill();
    await expect.poll(() => onExit.mock.calls).toEqual([[id]]);
  });

  it('is not the end of its main thread, an exec, or the death of the launcher', async () => {
    const app = await changeling(pod.pid, id);
    await startWatching();
    // A new launcher makes the watch look at the process again, in the state that it is in by then.
    for (let change = 0; change < 2; change++) {
      await app.change();
      await stopLauncher('SIGKILL');
      await startLauncher();
      await isWatched();
      expect(onExit).not.toHaveBeenCalled();
    }
    app.kill();
    await expect.poll(() => onExit.mock.calls).toEqual([[id]]);
  });

  it('is not told once the container is no longer followed', async () => {
    const init = await containerWithInit(pod.pid, id);
    await startWatching();
    watch.update([], false);
    await expect.poll(clientCount).toBe(0);
    await init.kill();
    await expect.poll(() => isGone(init.pid)).toBe(true);
    expect(onExit).not.toHaveBeenCalled();
  });
});
