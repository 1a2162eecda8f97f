// What the stopper holds to, whatever it is asked from the agent's container.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { cluster, describeCluster, useNamespace, waitFor } from '../../support/cluster/index.js';
import { NSPROBE } from '../../support/deploy/nsprobe.js';
import { installChart, uninstallChart } from '../../support/deploy/release.js';
import { DRAINING, note, notesOf, startDraining } from '../../support/faults/draining.js';
import { askStopper } from '../../support/faults/intrude.js';

describeCluster('the stopper', () => {
  const [inside, outside] = [useNamespace('stopper-in'), useNamespace('stopper-out')];

  beforeAll(() =>
    installChart(cluster, {
      liveness: { enabled: true, criSocket: cluster.node.criSocket },
      namespaces: ['stopper-*', '!*-out'],
    }),
  );
  afterAll(() => uninstallChart(cluster));

  it.each([
    ['no-grace', { graceSeconds: 0 }],
    ['no-hook', { graceSeconds: 30, hookHasRun: true }],
  ])('runs the hook and waits after the signal, when asked for %s', async (name, fields) => {
    const target = await startDraining(inside, name);
    expect(await askStopper({ method: 'stop', ...target, ...fields })).toEqual({ id: 1 });
    expect(notesOf(target.podUid)).toEqual(['up', 'hook', 'signal']);
  });

  it("runs no hook where the pod's own grace period is 0, as kubelet runs none", async () => {
    const target = await startDraining(inside, 'own-zero', 0);
    expect(await askStopper({ method: 'stop', ...target, graceSeconds: 0 })).toEqual({ id: 1 });
    expect(notesOf(target.podUid)).toEqual(['up', 'signal']);
  });

  it('refuses a pod outside the namespaces', async () => {
    const target = await startDraining(outside, 'other', 3);
    expect(await askStopper({ method: 'stop', ...target, graceSeconds: 3 })).toMatchObject({
      error: expect.stringContaining("outside the stopper's --namespaces") as string,
    });
    expect(notesOf(target.podUid)).toEqual(['up']);
  });

  it('runs a hook once, although the runtime restarts during the stop', async () => {
    const live = { type: 'liveness', container: 'app', tcpSocket: { port: 1 }, periodSeconds: 1, startupSeconds: 1 };
    // It outlives the first signal, and ends at the second.
    const script = `trap '${note('signal')}; trap exit TERM' TERM; ${note('up')}; while true; do sleep 3600 & wait; done`;
    const { metadata } = await inside.createPod('dropped', {
      probes: { live },
      gates: [],
      app: { ...DRAINING, command: ['sh', '-c', script] },
      spec: { terminationGracePeriodSeconds: 120 },
    });
    await waitFor('the first signal', () => notesOf(metadata!.uid!).includes('signal'));
    await cluster.node.stop('containerd', 'SIGKILL');
    try {
      const failures = async () => (await cluster.agent.metrics()).errors('cri');
      await waitFor('further tries to fail', async () => (await failures()) >= 3);
    } finally {
      await cluster.node.start('containerd');
    }
    await waitFor('the next container', () => notesOf(metadata!.uid!).lastIndexOf('up') > 0);
    expect(notesOf(metadata!.uid!).slice(0, 4)).toEqual(['up', 'hook', 'signal', 'up']);
    await inside.deletePod('dropped', 1);
  });

  it('is given the namespaces of an agent that starts its own launcher', async () => {
    const { node } = cluster;
    const flags = [`--node-name=${node.name}`, `--cri-socket=${node.criSocket}`, '--metrics-address=127.0.0.1:0'];
    await cluster.agent.stop();
    const agent = await node.spawn([process.execPath, NSPROBE, 'agent', ...flags, '--namespaces=none-*,!none-a']);
    onTestFinished(() => agent.stop().then(() => undefined));
    const launcher = await waitFor('its launcher', () =>
      node.processes().find(({ name, parent }) => name === 'nsprobe-launch' && parent === agent.pid),
    );
    expect(readFileSync(`${node.proc}/${launcher.pid}/cmdline`, 'utf8')).toContain(
      '\0stopper\0--namespaces=none-*,!none-a\0',
    );
  });
});
