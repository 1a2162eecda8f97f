import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { addressesOf, listenersOf, shareNetwork, surveyOf } from '../../../src/proc/net.js';
import { readStart, statOf } from '../../../src/proc/process.js';
import { Scanner } from '../../../src/proc/scanner.js';
import { ForeignNetworkError, locate, NoProcessError } from '../../../src/transport/locate.js';
import { systemClock } from '../../../src/util/clock.js';
import {
  changeling,
  container,
  containerWithInit,
  idle,
  inodeOf,
  moveTo,
  newContainerId,
  POD_IPV4,
  POD_IPV6,
  POD_UID,
  Sandbox,
} from '../../support/netns/sandbox.js';
import { openStream } from '../../support/probes/streams.js';
import { run } from '../../support/run.js';

// Only to count the reads.
vi.mock('../../../src/proc/process.js', { spy: true });

const known = new Set<string>();
const scanner = new Scanner(systemClock, () => known);

function knownId() {
  const id = newContainerId();
  known.add(id);
  return id;
}

async function find(containerIds: string[], podIPs = [POD_IPV4], podUid: string = POD_UID) {
  const { anchor, entrance } = await locate(scanner, { podUid, containerIds, podIPs });
  return { inode: inodeOf(entrance.pid), pid: anchor.pid };
}

// Both hold the same addresses, as pods in overlapping networks do.
let pod: Sandbox;
let other: Sandbox;
beforeAll(async () => {
  [pod, other] = await Promise.all([Sandbox.create(), Sandbox.create()]);
});

describe('locate', () => {
  it.for([POD_IPV4, POD_IPV6, 'FD00:9:0::0:2'])('opens the namespace that holds %s', async (ip) => {
    const id = knownId();
    const { pid } = await container(pod.pid, `cri-containerd-${id}.scope`);
    expect(await find([id], ['10.7.0.1', ip])).toEqual({ inode: inodeOf(pod.pid), pid });
  });

  it.for([[['10.9.0.3']], [['10.9.0.255']], [['10.9.0.0']], [['fd00:9::3']], [[]]])(
    'refuses a namespace that does not hold %j',
    async ([podIPs]) => {
      const id = knownId();
      await container(pod.pid, id);
      await expect(find([id], podIPs)).rejects.toThrow('holds none of its IPs');
    },
  );

  it('goes by the oldest process, and by the next once that has ended', async () => {
    const id = knownId();
    const oldest = await container(pod.pid, id);
    const younger = await container(other.pid, id);
    expect(await find([id])).toEqual({ inode: inodeOf(pod.pid), pid: oldest.pid });
    await oldest.kill();
    expect(await find([id])).toEqual({ inode: inodeOf(other.pid), pid: younger.pid });
  });

  it('goes by a younger process when the first has moved to a namespace of its own', async () => {
    const id = knownId();
    await containerWithInit((await idle('unshare', '--net')).pid, id);
    const { pid } = await container(pod.pid, id);
    expect(await find([id])).toEqual({ inode: inodeOf(pod.pid), pid });
  });

  it('goes by another thread when the main one has ended', async () => {
    const id = knownId();
    const app = await changeling(pod.pid, id);
    await app.change();
    await expect.poll(async () => (await statOf(app.pid))!.isZombie).toBe(true);
    expect(await find([id])).toEqual({ inode: inodeOf(pod.pid), pid: app.pid });
  });

  it('passes over a process that it may not read', async () => {
    const id = knownId();
    const [hidden, { pid }] = [`/proc/${(await idle()).pid}/cgroup`, await container(pod.pid, id)];
    // Not even root may read this setting, which belongs to the suite's own network namespace.
    await run(['mount', '--bind', '/proc/sys/net/ipv4/route/flush', hidden]);
    await expect(readStart(hidden, 1)).rejects.toThrow('EACCES');
    expect((await find([id])).pid).toBe(pid);
  });

  it('reads no more for a new container when another has thousands of processes', async () => {
    const readsForNewContainer = async () => {
      const id = knownId();
      const { pid } = await containerWithInit(pod.pid, id);
      vi.mocked(readStart).mockClear();
      expect((await find([id])).pid).toBe(pid);
      return vi.mocked(readStart).mock.calls.length;
    };
    const usual = await readsForNewContainer();
    const script = 'read _; for i in $(seq 2000); do sleep 600 & done; echo; wait';
    const crowd = spawn('sh', ['-c', script], { detached: true });
    moveTo(knownId(), { pid: crowd.pid! });
    onTestFinished(() => void process.kill(-crowd.pid!, 'SIGKILL'));
    crowd.stdin.write('\n');
    await once(crowd.stdout, 'data');
    expect([usual > 0, await readsForNewContainer()]).toEqual([true, usual]);
  });

  it("is not misled by a nested cgroup that names another container, or by CRI-O's monitor", async () => {
    const [id, neighbour] = [knownId(), knownId()];
    const nested = await container(other.pid, `${neighbour}/${id}`);
    await container(1, `crio-conmon-${id}.scope`);
    await expect(find([id])).rejects.toThrow(NoProcessError);
    const { pid } = await container(pod.pid, `crio-${id}.scope/container`);
    expect(await find([id])).toEqual({ inode: inodeOf(pod.pid), pid });
    expect((await find([neighbour])).pid).toBe(nested.pid);
  });

  it.for([
    ['another pod', `/pod${randomUUID()}`],
    ['no pod', '/docker'],
  ])("does not take a container of %s, whatever the pod's status says", async ([, parent]) => {
    const containerId = knownId();
    await containerWithInit(other.pid, `${parent!}/${containerId}`);
    await expect(find([containerId])).rejects.toThrow(NoProcessError);
    expect(await scanner.firstProcessOf({ podUid: POD_UID, containerId })).toBeUndefined();
  });

  it("tries the pod's other containers", async () => {
    const [ended, moved, usable] = [knownId(), knownId(), knownId()];
    await container((await idle('unshare', '--net')).pid, moved);
    const { pid } = await container(pod.pid, usable);
    expect((await find([ended, moved, usable])).pid).toBe(pid);
  });

  it('searches in few turns of the event loop, which are long on a busy agent', async () => {
    const PROCESSES = 500;
    const crowd = Array.from({ length: PROCESSES }, () => spawn('sleep', ['600'], { stdio: 'ignore' }));
    let turns = 0;
    const busy = setInterval(() => {
      turns++;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    });
    onTestFinished(() => {
      clearInterval(busy);
      for (const child of crowd) child.kill();
    });
    expect(await scanner.firstProcessOf({ podUid: POD_UID, containerId: knownId() })).toBeUndefined();
    // One process at a time takes four turns for each.
    expect(turns).toBeLessThan(PROCESSES);
  });

  it('serves all who wait with one scan, and a later caller with a new one', async () => {
    const [first, second] = await Promise.all([scanner.scan(), scanner.scan()]);
    expect(second).toBe(first);
    expect(await scanner.scan()).not.toBe(first);
  });
});

describe('a pod whose network is not in its namespace', () => {
  /** As under a sandboxing runtime, the pod's one process is in no container's cgroup. */
  async function findIn(commands: string, podCgroup = (uid: string) => `pod${uid}`) {
    const [sandbox, uid] = [await Sandbox.create(), randomUUID()];
    await sandbox.run(['ip', '-batch', '-'], commands);
    await container(sandbox.pid, `/${podCgroup(uid)}/${newContainerId()}`);
    return find([knownId()], [POD_IPV4], uid);
  }

  it('is known by an interface whose addresses have been taken off', async () => {
    await expect(findIn('address flush dev eth0')).rejects.toThrow(
      /gVisor: add the sidecar nsprobe-relay, or use kubelet's/,
    );
  });

  it("is known by a tap device, also under systemd's names", async () => {
    const slice = (uid: string) => `kubepods-pod${uid.replaceAll('-', '_')}.slice`;
    await expect(findIn('tuntap add tap0_kata mode tap', slice)).rejects.toThrow(ForeignNetworkError);
  });

  it.for(['', `address del ${POD_IPV4}/24 dev eth0`, 'link del eth0'])(
    'is not mistaken for an ordinary one whose container has ended, after %j',
    (commands) => expect(findIn(commands)).rejects.toThrow(NoProcessError),
  );
});

describe('/proc', () => {
  it('tells whether two processes share a network namespace', async () => {
    const { pid } = await container(pod.pid, knownId());
    expect(await Promise.all([pod, other].map((each) => shareNetwork(pid, each.pid)))).toEqual([true, false]);
  });

  it('shows a tap device', async () => {
    await other.run(['ip', 'tuntap', 'add', 'tap0', 'mode', 'tap']);
    expect(await Promise.all([surveyOf(pod.pid), surveyOf(other.pid)])).toMatchObject([
      { hasTapDevice: false },
      { hasTapDevice: true },
    ]);
  });

  it("gives a namespace's own addresses, IPv4 first", async () => {
    const addresses = (await addressesOf(pod.pid)).filter((address) => !address.startsWith('fe80:'));
    expect(addresses.slice(0, 2).sort()).toEqual([POD_IPV4, '127.0.0.1']);
    expect(addresses.slice(2).sort()).toEqual(['::1', POD_IPV6]);
  });

  it('gives its listening sockets, and not its connections', async () => {
    const bound = ['0.0.0.0', '127.0.0.2', '::', '::1', POD_IPV6, '::ffff:127.0.0.3'];
    await Promise.all(bound.map((host, index) => pod.listen(host, 65_530 + index, () => undefined)));
    const helper = await pod.helper();
    await openStream(helper, { address: '127.0.0.1', port: 65_530 }, { purpose: 'send' }).connected;
    expect((await listenersOf(helper.pid))!.sort((a, b) => a.port - b.port)).toEqual(
      bound.map((host, index) => ({ address: host.replace('::ffff:', ''), port: 65_530 + index })),
    );
    expect(await listenersOf(other.pid)).toEqual([]);
    helper.stop();
  });

  it('gives nothing for a process that has gone', async () => {
    const idler = await idle();
    await idler.kill();
    const found = await Promise.all([addressesOf(idler.pid), listenersOf(idler.pid), statOf(idler.pid)]);
    expect(found).toEqual([[], undefined, undefined]);
  });

  it('gives a start time that the name of the process cannot change', async () => {
    const { startTime } = (await statOf(process.pid))!;
    process.title = 'a) 1 2 (3) 4';
    expect(startTime).toBeGreaterThan(0);
    expect((await statOf(process.pid))!.startTime).toBe(startTime);
  });
});
