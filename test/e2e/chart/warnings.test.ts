import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { cluster, describeCluster, type Namespace, tool, useNamespace, waitFor } from '../../support/cluster/index.js';
import { installChart, uninstallChart } from '../../support/deploy/release.js';

const LABEL = 'nsprobe.io/takeover';
const TYPO = { probes: { ready: 'httpGet: {prot: 8080}' } };

async function warningsOf(ns: Namespace, pod: V1Pod): Promise<string[]> {
  const create = [await tool('kubectl'), 'create', '--dry-run=server', '-n', ns.name, '-f', '-'];
  return (await cluster.node.run(create, { input: JSON.stringify(pod) })).stderr.split('\n').filter(Boolean);
}

describeCluster("the webhook's warnings", () => {
  const [plain, takenOver] = [useNamespace('warnings'), useNamespace('warnings-takeover')];

  beforeAll(async () => {
    await cluster.kubectl(['label', 'namespace', takenOver.name, `${LABEL}=enabled`]);
    await installChart(cluster, {
      webhook: { enabled: true, replicas: 1 },
      liveness: { enabled: true, criSocket: cluster.node.criSocket },
    });
    await waitFor('the check to be called', async () => (await warningsOf(plain, plain.manifest('a', TYPO))).length);
  });
  afterAll(() => uninstallChart(cluster));

  it.for([undefined, 'disabled', 'enabled'])('come once in any namespace, with the label %s', async (mode) => {
    for (const ns of [plain, takenOver]) {
      const pod = ns.manifest('web', { ...TYPO, labels: mode ? { [LABEL]: mode } : {} });
      expect(await warningsOf(ns, pod)).toEqual([
        expect.stringMatching(/^Warning: nsprobe: nsprobe.io\/ready: .*prot/),
      ]);
    }
  });

  it('say nothing of an annotation that the takeover added', async () => {
    // Seen after the move, the liveness probe would be offered as what this gate lacks.
    const options = { gates: ['database'], app: { livenessProbe: { tcpSocket: { port: 8080 } } } };
    const labelled = plain.manifest('web', { ...options, labels: { [LABEL]: 'enabled' } });
    const once = [expect.stringContaining('has no annotation "nsprobe.io/database": add it')];
    expect(await warningsOf(takenOver, takenOver.manifest('web', options))).toEqual(once);
    expect(await warningsOf(plain, labelled)).toEqual(once);
  });

  it('come from a validating webhook, which goes with the release as the policies do', async () => {
    const paths = (kind: string) =>
      cluster.kubectl(['get', `${kind}webhookconfiguration/nsprobe`, '-o=jsonpath={..service.path}']);
    expect(await paths('mutating')).not.toContain('/check');
    expect(await paths('validating')).toBe('/check /check');

    const kinds = 'validatingwebhookconfigurations,validatingadmissionpolicies,networkpolicies';
    const left = () => cluster.kubectl(['get', kinds, '--namespace=nsprobe', '-o=name']);
    expect((await left()).match(/\/nsprobe/g)).toHaveLength(5);
    await uninstallChart(cluster);
    expect(await left()).not.toContain('/nsprobe');
  });
});
