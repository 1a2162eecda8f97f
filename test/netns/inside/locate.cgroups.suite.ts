import { closeSync, fstatSync, readdirSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { locate, NoProcessError } from '../../../src/transport/locate.js';
import { addressesOf, listenersOf } from '../../../src/transport/proc-net.js';
import { startTimeOf } from '../../../src/transport/proc.js';
import { Scanner } from '../../../src/transport/scanner.js';
import { container, idle, inodeOf, newContainerId, POD_IPV4, POD_IPV6, Sandbox } from './sandbox.js';

const known = new Set<string>();
const scanner = new Scanner(() => known);

function knownId() {
  const id = newContainerId();
  known.add(id);
  return id;
}

async function find(containerIds: string[], podIPs = [POD_IPV4]) {
  const { fd, anchor } = await locate(scanner, { containerIds, podIPs });
  const inode = fstatSync(fd).ino;
  closeSync(fd);
  return { inode, pid: anchor.pid };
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
    const { pid } = await container(pod.pid, `pod1/cri-containerd-${id}.scope`);
    expect(await find([id], ['10.7.0.1', ip])).toEqual({ inode: inodeOf(pod.pid), pid });
  });

  it("refuses the node's namespace and the agent's own, even if they hold the IP", async () => {
    const [onNode, inAgent] = [knownId(), knownId()];
    await Promise.all([container(1, onNode), container(process.pid, inAgent)]);
    await expect(find([onNode], ['127.0.0.1'])).rejects.toThrow("in the node's network namespace");
    await expect(find([inAgent], ['127.0.0.1'])).rejects.toThrow("in the agent's own network namespace");
  });

  it.for([[['10.9.0.3']], [['10.9.0.255']], [['10.9.0.0']], [['fd00:9::3']], [[]]])(
    'refuses a namespace that does not hold %j, and keeps no descriptor',
    async ([podIPs]) => {
      const id = knownId();
      await container(pod.pid, id);
      const before = readdirSync('/proc/self/fd').length;
      await expect(find([id], podIPs)).rejects.toThrow('holds none of its IPs');
      expect(readdirSync('/proc/self/fd').length).toBeLessThanOrEqual(before);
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

  it('gives a younger process no say when the oldest is refused', async () => {
    const id = knownId();
    await container(process.pid, id);
    await container(pod.pid, id);
    await expect(find([id])).rejects.toThrow("agent's own");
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

  it("tries the pod's other containers", async () => {
    const [ended, moved, usable] = [knownId(), knownId(), knownId()];
    await container((await idle('unshare', '--net')).pid, moved);
    const { pid } = await container(pod.pid, usable);
    expect((await find([ended, moved, usable])).pid).toBe(pid);
  });

  it('serves all who wait with one scan, and a later caller with a new one', async () => {
    const [first, second] = await Promise.all([scanner.scan(), scanner.scan()]);
    expect(second).toBe(first);
    expect(await scanner.scan()).not.toBe(first);
  });
});

describe('/proc', () => {
  it("gives a namespace's own addresses, IPv4 first", async () => {
    const addresses = (await addressesOf(pod.pid)).filter((address) => !address.startsWith('fe80:'));
    expect(addresses.slice(0, 2).sort()).toEqual([POD_IPV4, '127.0.0.1']);
    expect(addresses.slice(2).sort()).toEqual(['::1', POD_IPV6]);
  });

  it('gives its listening sockets, and not its connections', async () => {
    const bound = ['0.0.0.0', '127.0.0.2', '::', '::1', POD_IPV6, '::ffff:127.0.0.3'];
    await Promise.all(bound.map((host, index) => pod.listen(host, 65_530 + index, () => undefined)));
    const helper = await pod.helper();
    const { socket } = await helper.dial({ address: '127.0.0.1', port: 65_530 }, 30_000);
    expect((await listenersOf(helper.pid))!.sort((a, b) => a.port - b.port)).toEqual(
      bound.map((host, index) => ({ address: host.replace('::ffff:', ''), port: 65_530 + index })),
    );
    expect(await listenersOf(other.pid)).toEqual([]);
    socket.destroy();
    helper.stop();
  });

  it('gives nothing for a process that has gone', async () => {
    const idler = await idle();
    await idler.kill();
    const found = await Promise.all([addressesOf(idler.pid), listenersOf(idler.pid), startTimeOf(idler.pid)]);
    expect(found).toEqual([[], undefined, undefined]);
  });

  it('gives a start time that the name of the process cannot change', async () => {
    const startTime = await startTimeOf(process.pid);
    process.title = 'a) 1 2 (3) 4';
    expect(startTime).toBeGreaterThan(0);
    expect(await startTimeOf(process.pid)).toBe(startTime);
  });
});
