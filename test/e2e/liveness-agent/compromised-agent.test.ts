// Each test runs code of its own choosing in the agent's container. Beside each refusal it shows that the same act is
// allowed where it should be, so that no refusal can come from a broken script.
import type { V1DaemonSet } from '@kubernetes/client-node';
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import type { Entrance } from '../../../src/launcher/orders.js';
import {
  Api,
  cluster,
  containerStatus,
  describeCluster,
  type TestApp,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { agentDeath } from '../../support/costly/agent-life.js';
import { notesOf, startDraining } from '../../support/faults/draining.js';
import { askStopper, intrude, intrudeWith } from '../../support/faults/intrude.js';
import { startPod, writesIn } from '../../support/faults/observe.js';
import { compileHostile } from '../../support/native/compile.js';

const MAX_HELPERS = 512;
const EPERM = 1;
const DEBUGGER_PORT_HEX = (9229).toString(16).toUpperCase();
const TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** As the chart's `namespaces` does. */
function leaveOutKept({ spec }: V1DaemonSet) {
  spec!.template.spec!.containers[1]!.command!.push('--namespaces=!*kept*');
}

describeCluster('a compromised agent', () => {
  const [ns, kept] = [useNamespace('compromised'), useNamespace('kept')];
  let app: TestApp;
  let web: Entrance, neighbour: Entrance, onHost: Entrance;
  let launcher: number, supervisor: number;

  async function entranceTo(pod: string): Promise<Entrance> {
    const running = await ns.waitForRunning(pod);
    const containerId = containerStatus(running)!.containerID!.split('//')[1]!;
    const { pid, startedAt } = await ns.mainProcess(pod);
    return { pid, startTime: startedAt, podUid: running.metadata!.uid!, containerId };
  }

  beforeAll(async () => {
    await ns.createPod('neighbour', { app: { listen: ['0.0.0.0:8080', '[::]:8080'] } });
    await ns.createPod('on-host', { app: { listen: ['0.0.0.0:18080'] }, spec: { hostNetwork: true } });
    const sameUser = { runAsUser: 60973, runAsGroup: 60973 };
    const distroless = { runAsUser: 65532, runAsGroup: 65532 };
    await ns.createPod('distroless', { app: { command: ['sleep', '3600'], securityContext: distroless } });
    await ns.createPod('same-user', { app: { command: ['sleep', '3600'], securityContext: sameUser } });
    await cluster.agent.deploy({ liveness: true, patch: leaveOutKept });
    app = await startPod(ns, 'web');
    [web, neighbour, onHost] = await Promise.all([entranceTo('web'), entranceTo('neighbour'), entranceTo('on-host')]);
    launcher = await cluster.agent.pid('launcher');
    const agent = await cluster.agent.pid();
    supervisor = cluster.node.processes().find(({ pid }) => pid === agent)!.parent;
  });

  it('holds no privilege, and the launcher no token', async () => {
    const agent = await cluster.agent.pid();
    const statusOf = (pid: number) => readFileSync(`${cluster.node.proc}/${pid}/status`, 'utf8');
    const status = statusOf(agent);
    expect(status).toMatch(/^Uid:(\t60973){4}$/m);
    expect(status.match(/^Cap\w+:\t0{16}$/gm)).toHaveLength(5);
    // The runtime's filter, and the supervisor's.
    const filtersOf = (pid: number) => Number(/^Seccomp_filters:\t(\d+)/m.exec(statusOf(pid))![1]);
    expect(status).toMatch(/^NoNewPrivs:\t1\nSeccomp:\t2$/m);
    expect(filtersOf(agent)).toBe(filtersOf(supervisor) + 1);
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
      expect(await intrude('enter', { ...web, pid: process.pid, startTime: process.startTime })).toBe(
        'container: EPERM',
      );
    }
  });

  it('is refused a container under the name of another pod', async () => {
    const misnamed = { ...neighbour, podUid: web.podUid };
    expect([await intrude('enter', misnamed), await intrude('file', misnamed, 'a')]).toEqual(
      Array(2).fill('container: EPERM'),
    );
  });

  it("is refused a file that the container's user could not read, and any behind a link at /run/nsprobe", async () => {
    const inPod = async (name: string, script: string) => {
      const command = ['sh', '-c', `mkdir -p /run; ${script}; exec su -s /bin/sh -c 'exec sleep 3600' tenant`];
      await ns.createPod(name, { app: { command } });
      await waitFor('its user to change', async () => (await ns.mainProcess(name)).name === 'sleep');
      return entranceTo(name);
    };
    const user = 'mkdir -p /etc; echo tenant:x:1000:1000::/:/bin/sh >/etc/passwd; echo tenant:x:1000: >/etc/group';
    const files = await inPod(
      'files',
      `${user}; mkdir /run/nsprobe; cd /run/nsprobe; touch open roots; chmod 600 roots`,
    );
    expect([await intrude('file', files, 'open'), await intrude('file', files, 'roots')]).toEqual([
      'allowed',
      'file: EACCES',
    ]);
    expect(await intrude('file', await inPod('linked', `${user}; ln -s / /run/nsprobe`), 'etc/passwd')).toBe(
      'link: ELOOP',
    );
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
    const others = [1, launcher, supervisor, web.pid, (await entranceTo('same-user')).pid];
    const paths = others.flatMap((pid) => ['environ', 'mem', 'root/etc/hosts'].map((file) => `/proc/${pid}/${file}`));
    expect(await intrude('read', ...paths)).toEqual(paths.map(() => 'EACCES'));
    expect(await intrude('read', '/proc/self/environ', `/proc/self/root${TOKEN}`)).toEqual(['allowed', 'allowed']);
  });

  it("is refused a signal to a root process, or to one of a distroless image's user", async () => {
    const targets = [(await entranceTo('distroless')).pid, web.pid, launcher, cluster.agent.helpers()[0]!.pid];
    expect(await intrude('signal', ...targets)).toEqual(targets.map(() => 'EPERM'));
  });

  it('is refused every way to signal a process that has its own user', async () => {
    const [program, { pid }] = [await compileHostile(), await entranceTo('same-user')];
    const errnos = async (isUnfiltered: boolean) =>
      new Set(Object.values((await intrudeWith({ program, isUnfiltered }, 'native', 'signal', String(pid))) as object));
    expect([await errnos(true), await errnos(false)]).toEqual([new Set([0]), new Set([EPERM])]);
  });

  it('opens no debugger in the agent by a signal', async () => {
    const agent = await cluster.agent.pid();
    await cluster.node.kill(agent, 'SIGUSR1');
    await app.waitForConnections(3);
    expect(readFileSync(`${cluster.node.proc}/${agent}/net/tcp`, 'utf8')).not.toContain(`:${DEBUGGER_PORT_HEX} `);
  });

  it('cannot freeze the launcher with a socket that lingers', async () => {
    expect(await intrudeWith({ program: await compileHostile() }, 'linger')).toEqual(['allowed', 'allowed']);
  });

  it("cannot skip a container's hook or its time after the signal, or stop one outside the namespaces", async () => {
    const [inside, outside] = [await startDraining(ns, 'draining'), await startDraining(kept, 'draining')];
    const stop = (target: object) => askStopper({ method: 'stop', ...target, graceSeconds: 0 });
    expect(await stop(inside)).toEqual({ id: 1 });
    expect(await stop(outside)).toHaveProperty('error', expect.stringContaining('--namespaces'));
    expect([notesOf(inside.podUid), notesOf(outside.podUid)]).toEqual([['up', 'hook', 'signal'], ['up']]);
  });

  it('is refused an Event as kubelet, about a Node', async () => {
    const api = new Api(cluster.node, await cluster.agent.token());
    const host = cluster.node.name;
    const create = (component: string, involvedObject: object) =>
      api.post('/api/v1/namespaces/default/events?dryRun=All', {
        ...{ metadata: { name: 'trial' }, involvedObject, source: { component, host } },
        ...{ reportingComponent: component, reportingInstance: host },
      });
    await create('nsprobe', { apiVersion: 'v1', kind: 'Pod', namespace: 'default', name: 'web' });
    await expect(create('kubelet', { apiVersion: 'v1', kind: 'Node', name: host })).rejects.toMatchObject({
      status: 403,
    });
  });

  it('is refused the CRI socket, and gets from the stopper only what that is for', async () => {
    const { criSocket, proc } = cluster.node;
    const inLauncher = `/run/cri/${basename(criSocket)}`;
    expect(existsSync(`${proc}/${launcher}/root${inLauncher}`)).toBe(true);
    const paths = [criSocket, inLauncher, `/proc/1/root${criSocket}`, `/proc/${launcher}/root${inLauncher}`];
    expect(await intrude('connect', ...paths)).toEqual(['ENOENT', 'ENOENT', 'EACCES', 'EACCES']);

    expect(await askStopper({ method: 'version' })).toEqual({
      id: 1,
      value: expect.stringContaining('containerd') as string,
    });
    expect(await askStopper({ method: 'ExecSync', containerId: web.containerId, cmd: ['true'] })).toBe('hung up');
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
