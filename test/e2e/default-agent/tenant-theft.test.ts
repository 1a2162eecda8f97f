// What a pod's author could try, to get through the agent what is not theirs.
import type { V1Pod, V1Volume } from '@kubernetes/client-node';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import {
  appContainer,
  cluster,
  condition,
  containerStatus,
  describeCluster,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { probe, startPod } from '../../support/faults/observe.js';
import { compileHostile } from '../../support/native/compile.js';

const NOT_ROOT = {
  runAsUser: 1000,
  runAsGroup: 1000,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
};
/** Another user may not make the usual control socket. */
const APP = { command: ['app', '127.0.0.1', '8080'], securityContext: NOT_ROOT };
const sending = (valueFile: string, fields = {}) =>
  probe({ httpGet: { host: 'localhost', port: 8080, httpHeaders: [{ name: 'X-Key', valueFile }] }, ...fields });

describeCluster('a tenant', () => {
  const ns = useNamespace('theft');
  const outcomeOf = async (pod: string, name: string) => {
    const decided = (each: V1Pod) => !['Starting', undefined].includes(condition(each, `nsprobe.io/${name}`)?.reason);
    return condition(await ns.waitForPod(pod, `to have an outcome of ${name}`, decided), `nsprobe.io/${name}`)!;
  };

  beforeAll(async () => {
    await cluster.api.post(`${ns.path}/secrets`, { metadata: { name: 'key' }, stringData: { key: 'open' } });
    await cluster.api.post(`${ns.path}/configmaps`, { metadata: { name: 'key' }, data: { key: 'open' } });
    await cluster.agent.deploy();
  });

  it.concurrent('that is not root gets its own volumes of mode 0400, and no other file of root', async () => {
    const volumes: V1Volume[] = [
      { name: 'secret', secret: { secretName: 'key', defaultMode: 0o400 } },
      { name: 'config', configMap: { name: 'key', defaultMode: 0o400 } },
      { name: 'projected', projected: { defaultMode: 0o400, sources: [{ secret: { name: 'key' } }] } },
      { name: 'disk', emptyDir: {} },
      { name: 'memory', emptyDir: { medium: 'Memory' } },
    ];
    const mounts = volumes.map(({ name }) => ({ name, mountPath: `/run/nsprobe/${name}` }));
    const subPaths = ['secret', 'config'].map((name) => ({
      name,
      mountPath: `/run/nsprobe/${name}-key`,
      subPath: 'key',
    }));
    const script = `cd /run/nsprobe; umask 77; echo a | tee disk/key memory/key disk/mine; chown 1000 disk/mine`;
    const own = ['secret/key', 'config/key', 'projected/key', 'secret-key', 'config-key', 'disk/mine'];
    const roots = ['disk/key', 'memory/key'];
    const nameOf = (path: string) => `file-${path.replace('/', '.')}`;
    await ns.createPod('files', {
      probes: Object.fromEntries([...own, ...roots].map((path) => [nameOf(path), sending(path)])),
      gates: [],
      app: { ...APP, volumeMounts: [...mounts, ...subPaths] },
      spec: {
        volumes,
        initContainers: [appContainer({ name: 'root', command: ['sh', '-c', script], volumeMounts: mounts })],
      },
    });
    for (const path of own) await ns.waitForReason('files', 'ProbeSucceeded', `nsprobe.io/${nameOf(path)}`);
    for (const path of roots) {
      const message = expect.stringContaining("may not be read by the container's user") as string;
      expect(await outcomeOf('files', nameOf(path))).toMatchObject({ reason: 'InvalidProbe', message });
    }
  });

  it.concurrent('gets no file through a /run/nsprobe that is a link', async () => {
    const script = 'echo a >/tmp/key; mkdir -p /run; ln -s / /run/nsprobe; exec app 127.0.0.1 8080';
    await ns.createPod('linked', { probes: { ready: sending('tmp/key') }, app: { command: ['sh', '-c', script] } });
    const message = expect.stringContaining('/run/nsprobe is a link') as string;
    await waitFor('the link to be found', async () => {
      expect(await outcomeOf('linked', 'ready')).toMatchObject({ reason: 'InvalidProbe', message });
      return true;
    });
  });

  it('gets neither a Secret nor the localhost of a pod whose container it names in its own status', async () => {
    const mounted = { volumeMounts: [{ name: 'secret', mountPath: '/run/nsprobe' }] };
    const spec = { volumes: [{ name: 'secret', secret: { secretName: 'key' } }] };
    await ns.createPod('victim', { app: mounted, spec });
    await ns.createPod('for-secret', { containers: [appContainer(), appContainer({ name: 'other', listen: [] })] });
    await ns.createPod('for-localhost');
    const [victim, forSecret, forLocalhost] = await Promise.all([
      ns.waitForRunning('victim'),
      ns.waitForRunning('for-secret'),
      ns.waitForRunning('for-localhost'),
    ]);
    const { containerID } = containerStatus(victim)!;
    const { podIP, podIPs } = victim.status!;

    // Kubelet would soon put the status right, and a tenant would then forge it again.
    await cluster.node.stop('kubelet');
    onTestFinished(() => cluster.node.start('kubelet'));
    const forge = async (name: string, change: (pod: V1Pod) => unknown) => {
      const pod = await ns.pod(name);
      change(pod);
      await cluster.api.put(`${ns.podPath(name)}/status`, pod);
    };
    await forge('for-secret', (pod) => Object.assign(containerStatus(pod, 'other')!, { containerID }));
    await forge('for-localhost', (pod) => {
      Object.assign(containerStatus(pod)!, { containerID });
      Object.assign(pod.status!, { podIP, podIPs });
    });
    await ns.setProbes('for-secret', { ready: sending('key', { container: 'other' }) });
    await ns.setProbes('for-localhost', { ready: probe() });

    for (const pod of ['for-secret', 'for-localhost']) {
      expect(await outcomeOf(pod, 'ready')).toMatchObject({ status: 'False', reason: 'NamespaceUnavailable' });
    }
    const apps = await Promise.all([victim, forSecret, forLocalhost].map((pod) => ns.app(pod)));
    expect(await Promise.all(apps.map(async (app) => (await app.stats()).connections))).toEqual([0, 0, 0]);
  });

  it("cannot stop a neighbour's probes by filling the kernel's count of descriptors in flight", async () => {
    const neighbour = await startPod(ns, 'neighbour');
    copyFileSync(await compileHostile(), join(cluster.node.state, 'apps', 'hostile'));
    const parking = (runAsUser: number) =>
      appContainer({
        name: `user-${runAsUser}`,
        command: ['/control/hostile', 'park'],
        securityContext: { ...NOT_ROOT, runAsUser },
      });
    // The helpers' user, and the agent's.
    const containers = [parking(0), parking(60973)];
    await ns.createPod('parker', { containers });
    onTestFinished(() => ns.deletePod('parker', 0));
    for (const { name } of containers) {
      await waitFor('the count to be full', async () => (await ns.logs('parker', name)).includes('"full"'));
    }
    await neighbour.setMode('503');
    await ns.waitForReason('neighbour', 'ProbeFailed');
    await neighbour.setMode('ok');
    await ns.waitForReason('neighbour', 'ProbeSucceeded');
  });
});
