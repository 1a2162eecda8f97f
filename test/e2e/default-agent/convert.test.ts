import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { cluster, condition, describeCluster, REPO, useNamespace } from '../../support/cluster/index.js';
import { run } from '../../support/run.js';

const nsprobe = (args: string[], input: string) =>
  run([process.execPath, join(REPO, 'bin/nsprobe.js'), ...args], { input });

describeCluster('adopting nsprobe', () => {
  const ns = useNamespace('convert');
  beforeAll(() => cluster.agent.deploy());

  it('takes a Deployment with an exec curl probe through convert, lint and kubectl apply', async () => {
    // The image has no curl and the app listens on loopback, so no probe of kubelet's could make this pod Ready.
    const readinessProbe = {
      exec: { command: ['sh', '-c', 'curl -fsS http://localhost:8080/healthz || exit 1'] },
      periodSeconds: 1,
      failureThreshold: 1,
    };
    const labels = { app: 'web' };
    const template = { metadata: { labels }, spec: ns.manifest('web', { app: { readinessProbe } }).spec };
    const before = stringify({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'web', namespace: ns.name },
      spec: { selector: { matchLabels: labels }, template },
    });

    const { stdout: after } = await nsprobe(['convert', '-'], before);
    expect((await nsprobe(['lint', '-'], after)).stdout).toBe('pod templates: 1, probes: 1, findings: 0\n');
    await cluster.kubectl(['apply', '-f', '-'], after);
    await cluster.kubectl(['-n', ns.name, 'rollout', 'status', 'deployment/web', '--timeout=180s']);

    const [pod] = await ns.pods();
    expect(pod!.spec!.containers[0]!.readinessProbe).toBeUndefined();
    expect(condition(pod!, 'nsprobe.io/ready')).toMatchObject({ status: 'True', reason: 'ProbeSucceeded' });

    await (await ns.app(pod!)).setMode('503');
    await ns.waitForReason(pod!.metadata!.name!, 'ProbeFailed');
    await ns.waitForReady(pod!.metadata!.name!, false);
    await cluster.kubectl(['-n', ns.name, 'delete', 'deployment/web']);
  });
});
