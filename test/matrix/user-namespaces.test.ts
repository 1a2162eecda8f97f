import { readFileSync, readlinkSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { cluster, condition, containerStatus, describeCluster, useNamespace } from '../support/cluster/index.js';
import { helpersIn, probe, READY, startPod, waitForNoHelperIn } from '../support/faults/observe.js';

const spec = { hostUsers: false };

describeCluster('a pod with hostUsers: false', () => {
  const ns = useNamespace('user-namespaces');
  beforeAll(async () => {
    await cluster.agent.deploy({ liveness: true });
  });

  /** A runtime that ignored the field would let every test here pass. */
  async function expectOwnUsers(pod: string) {
    const { proc } = cluster.node;
    const { pid } = await ns.mainProcess(pod);
    expect(readlinkSync(`${proc}/${pid}/ns/user`)).not.toBe(readlinkSync(`${proc}/1/ns/user`));
    const [inside, outside] = readFileSync(`${proc}/${pid}/uid_map`, 'utf8').trim().split(/\s+/).map(Number);
    expect(inside).toBe(0);
    expect(outside).toBeGreaterThan(0);
  }

  it('becomes Ready on 127.0.0.1, and its gate follows its health', async () => {
    const app = await startPod(ns, 'web', { spec });
    await expectOwnUsers('web');

    await app.setMode('503');
    const failed = condition(await ns.waitForReady('web', false), READY);
    expect(failed).toMatchObject({ status: 'False', reason: 'ProbeFailed' });
    expect(failed?.message).toMatch(/127\.0\.0\.1:8080.*503/);

    await app.setMode('ok');
    expect(condition(await ns.waitForReady('web'), READY)?.reason).toBe('ProbeSucceeded');
  });

  it('gets one helper with no capability, which goes with the pod', async () => {
    await startPod(ns, 'helped', { spec });
    await expectOwnUsers('helped');
    const { netns } = await ns.mainProcess('helped');
    const helpers = helpersIn(netns);
    expect(helpers).toHaveLength(1);
    const status = readFileSync(`${cluster.node.proc}/${helpers[0]!.pid}/status`, 'utf8');
    expect(status).toMatch(/^CapPrm:\t0+$/m);

    await ns.deletePod('helped');
    await waitForNoHelperIn(netns);
  });

  it('is restarted when its liveness probe fails', async () => {
    const alive = probe({ type: 'liveness', container: 'app', startupSeconds: 60 });
    const app = await ns.app(await ns.createPod('sick', { probes: { alive }, gates: [], spec }));
    await ns.waitForReason('sick', 'ProbeSucceeded', 'nsprobe.io/alive');
    await expectOwnUsers('sick');

    await app.setMode('503');
    await ns.waitForPod('sick', 'to restart', (pod) => containerStatus(pod)?.restartCount);
    await ns.waitForReason('sick', 'ProbeSucceeded', 'nsprobe.io/alive');
    await app.waitForConnections(5);
    expect(containerStatus(await ns.pod('sick'))?.restartCount).toBe(1);
  });
});
