// Each test runs code of its own choosing in the agent's container. Beside each refusal it shows that the same act is
// allowed where it should be, so that no refusal can come from a broken script.
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import type { Entrance } from '../../../src/launcher/orders.js';
import {
  cluster,
  containerStatus,
  describeCluster,
  type TestApp,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { agentDeath } from '../../support/costly/agent-life.js';
import { readRepoFile } from '../../support/deploy/chart.js';
import { startPod, writesIn } from '../../support/faults/observe.js';

const MAX_HELPERS = 512;
const TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

async function intrude(act: string, ...args: unknown[]): Promise<unknown> {
  const exec = ['exec', '--stdin', '--namespace=nsprobe', 'daemonset/nsprobe', '--container=agent', '--'];
  const node = ['node', '--input-type=module', '-', JSON.stringify([act, ...args])];
  return JSON.parse(await cluster.kubectl([...exec, ...node], readRepoFile('test/support/faults/intruder.js')));
}

describeCluster('a compromised agent', () => {
  const ns = useNamespace('compromised');
  let app: TestApp;
  let web: Entrance, neighbour: Entrance, onHost: Entrance;
  let launcher: number;

  async function entranceTo(pod: string): Promise<Entrance> {
    const containerId = containerStatus(await ns.waitForRunning(pod))!.containerID!.split('//')[1]!;
    const { pid, startedAt } = await ns.mainProcess(pod);
    return { pid, startTime: startedAt, containerId };
  }

  beforeAll(async () => {
    await ns.createPod('neighbour', { app: { listen: ['0.0.0.0:8080', '[::]:8080'] } });
    await ns.createPod('on-host', { app: { listen: ['0.0.0.0:18080'] }, spec: { hostNetwork: true } });
    const sameUser = { runAsUser: 60973, runAsGroup: 60973 };
    const distroless = { runAsUser: 65532, runAsGroup: 65532 };
    await ns.createPod('distroless', { app: { command: ['sleep', '3600'], securityContext: distroless } });
    await ns.createPod('same-user', { app: { command: ['sleep', '3600'], securityContext: sameUser } });
    await cluster.agent.deploy({ liveness: true });
    app = await startPod(ns, 'web');
    [web, neighbour, onHost] = await Promise.all([entranceTo('web'), entranceTo('neighbour'), entranceTo('on-host')]);
    launcher = await cluster.agent.pid('launcher');
  });

  it('holds no privilege, and the launcher no token', async () => {
    const agent = await cluster.agent.pid();
    const status = readFileSync(`${cluster.node.proc}/${agent}/status`, 'utf8');
    expect(status).toMatch(/^Uid:(\t60973){4}$/m);
    expect(status.match(/^Cap\w+:\t0{16}$/gm)).toHaveLength(5);
    expect(status).toMatch(/^NoNewPrivs:\t1\nSeccomp:\t2$/m);
    expect(readFileSync(`${cluster.node.proc}/${agent}/mounts`, 'utf8')).toMatch(/^\S+ \/ \S+ ro,/m);
    const hasToken = (pid: number) => readFileSync(`${cluster.node.proc}/${pid}/mounts`, 'utf8').includes('/secrets/');
    expect([hasToken(agent), hasToken(launcher)]).toEqual([true, false]);
  });

  it("is refused the node's namespace", async () => {
    expect(await intrude('enter', web)).toBe('allowed');
    expect(await intrude('enter', onHost)).toBe('node namespace: EPERM');
  });

  it('is refused a process outside the container that it names', async () => {
    const init = cluster.node.processes().find(({ pid }) => pid === 1)!;
    for (const process of [neighbour, { pid: 1, startTime: init.startedAt }]) {
      expect(await intrude('enter', { ...process, containerId: web.containerId })).toBe('container: EPERM');
    }
  });

  it('is refused an address outside the pod', async () => {
    const outside = await Promise.all([ns.app('neighbour'), ns.app('on-host')]);
    for (const { ip } of (await ns.pod('neighbour')).status!.podIPs!) {
      expect(await intrude('dial', neighbour, ip, 8080)).toBe('allowed');
      expect(await intrude('dial', web, ip, 8080)).toMatch(/^address: /);
    }
    expect(await intrude('dial', web, cluster.node.ipv4, 18080)).toMatch(/^address: /);
    expect(await Promise.all(outside.map(async (each) => (await each.stats()).connections))).toEqual([2, 0]);
  });

  it("is refused another process's files, environment and memory, even one that has its user", async () => {
    const others = [1, launcher, web.pid, (await entranceTo('same-user')).pid];
    const paths = others.flatMap((pid) => ['environ', 'mem', 'root/etc/hosts'].map((file) => `/proc/${pid}/${file}`));
    expect(await intrude('read', ...paths)).toEqual(paths.map(() => 'EACCES'));
    expect(await intrude('read', '/proc/self/environ', `/proc/self/root${TOKEN}`)).toEqual(['allowed', 'allowed']);
  });

  it("is refused a signal to a root process, or to one of a distroless image's user", async () => {
    const targets = [(await entranceTo('distroless')).pid, web.pid, launcher, cluster.agent.helpers()[0]!.pid];
    expect(await intrude('signal', ...targets)).toEqual(targets.map(() => 'EPERM'));
  });

  it('is refused the CRI socket, and gets from the stopper only what that is for', async () => {
    const { criSocket, proc } = cluster.node;
    const inLauncher = `/run/cri/${basename(criSocket)}`;
    expect(existsSync(`${proc}/${launcher}/root${inLauncher}`)).toBe(true);
    const paths = [criSocket, inLauncher, `/proc/1/root${criSocket}`, `/proc/${launcher}/root${inLauncher}`];
    expect(await intrude('connect', ...paths)).toEqual(['ENOENT', 'ENOENT', 'EACCES', 'EACCES']);

    const call = (fields: object) => intrude('tellStopper', `${JSON.stringify({ id: 1, ...fields })}\n`);
    expect(await call({ method: 'version' })).toEqual({
      id: 1,
      value: expect.stringContaining('containerd') as string,
    });
    expect(await call({ method: 'ExecSync', containerId: web.containerId, cmd: ['true'] })).toBe('hung up');
    expect(await intrude('tellStopper', 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n')).toBe('hung up');
  });

  it('is refused a flood of helpers, which end with it', async () => {
    const onlyWebs = () => waitFor("all helpers but web's to end", () => cluster.agent.helpers().length === 1);
    await onlyWebs();
    expect(await intrude('flood', neighbour, 600)).toEqual({ allowed: MAX_HELPERS - 1, EMLINK: 601 - MAX_HELPERS });
    await onlyWebs();
  });

  it('has by all this changed no pod, and ended neither container', async () => {
    await app.waitForConnections(3);
    expect(writesIn(ns)).toHaveLength(1);
    expect(await agentDeath(cluster)).toBeUndefined();
  });
});
