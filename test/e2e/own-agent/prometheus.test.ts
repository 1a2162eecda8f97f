import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { cluster, describeCluster, tool, useNamespace, waitFor } from '../../support/cluster/index.js';
import { controllerMetrics } from '../../support/controller/deployed.js';
import { chartObjects, documentedBlock, readRepoFile, renderChart, RULES } from '../../support/deploy/chart.js';
import { useIdleNode } from '../../support/deploy/idle-node.js';
import {
  apiServerJob,
  type PodMonitor,
  type Prometheus,
  type ScrapeConfig,
  scrapeConfigOf,
  startPrometheus,
} from '../../support/deploy/prometheus.js';
import { waitForWebhook } from '../../support/deploy/release.js';
import { startUnreachablePod } from '../../support/faults/unreachable.js';
import { run } from '../../support/run.js';

interface Dashboard {
  templating: { list: { type: string; name: string; query: string }[] };
  panels: { title: string; targets?: { expr: string; legendFormat?: string }[] }[];
}

const dashboard = JSON.parse(readRepoFile('deploy/chart/files/dashboard.json')) as Dashboard;
const panelQueries = dashboard.panels.flatMap(({ title, targets = [] }) => targets.map((each) => ({ title, ...each })));
const rules = RULES.groups.flatMap((group) => group.rules);

/** Gives its series the label that a store for several clusters would. */
const inCluster = (job: ScrapeConfig): ScrapeConfig => ({
  ...job,
  relabel_configs: [...(job.relabel_configs as object[]), { target_label: 'cluster', replacement: 'test' }],
});

describeCluster('Prometheus', () => {
  const ns = useNamespace('prometheus');
  const idleNode = useIdleNode('prometheus-node');
  const variables = () => ({ cluster: 'test', node: cluster.node.name, namespace: ns.name, __rate_interval: '1m' });
  const fill = (query: string) =>
    query.replace(/\$(\w+)/g, (_, name: keyof ReturnType<typeof variables>) => variables()[name]);
  let prometheus: Prometheus;
  let withoutOperator: Prometheus;

  /** Has the API server miss the webhook under each failure policy, as behind a firewall, and then reach it. */
  async function failCalls() {
    const path = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/nsprobe';
    const trial = ns.manifest('trial', { labels: { 'nsprobe.io/takeover': 'enabled' } });
    const create = () => cluster.api.post(`${ns.path}/pods?dryRun=All`, trial).then(() => 'admitted', String);
    const set = (port: number, failurePolicy: string) =>
      cluster.api.patch(path, {
        webhooks: [{ name: 'pod.takeover.nsprobe.io', failurePolicy, clientConfig: { service: { port } } }],
      });
    await set(1, 'Fail');
    await waitFor('a refusal', async () => (await create()).includes('failed calling webhook'));
    await set(1, 'Ignore');
    await waitFor('a call to fail open', async () => (await create()) === 'admitted');
    await set(443, 'Ignore');
    await waitForWebhook(cluster);
  }

  beforeAll(async () => {
    const probe = (port: number) => ({ httpGet: { host: 'localhost', port }, periodSeconds: 0.2 });
    const live = { ...probe(8081), type: 'liveness', container: 'app', startupSeconds: 1, failureThreshold: 1 };
    await ns.createPod('healthy', { probes: { ready: probe(8080) } });
    await ns.createPod('broken', { probes: { ready: probe(8081), typo: 'httpGot: {}' } });
    await ns.createPod('hung', { probes: { live }, gates: [] });
    await ns.createPod('stranded', { gates: ['ready'], spec: { nodeName: idleNode } });
    const values = {
      controller: { graceSeconds: 1 },
      webhook: { enabled: true, replicas: 1 },
      podMonitor: { enabled: true },
      prometheusRule: { enabled: true },
    };
    const pick = await renderChart(values);
    await cluster.agent.deploy({ liveness: true, args: [`--shadow-namespaces=${ns.name}`] });
    const webhook = (await chartObjects(values)).filter(
      ({ kind, metadata }) =>
        kind !== 'PodMonitor' && /webhook|certificate/.test(metadata!.labels!['app.kubernetes.io/name']!),
    );
    const items = [pick('Deployment', 'nsprobe-controller'), ...webhook];
    const parts = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await cluster.kubectl(['apply', '-f', '-'], parts);
    await startUnreachablePod(ns, 'unreachable');
    await waitForWebhook(cluster);
    const monitors = ['nsprobe', 'nsprobe-controller', 'nsprobe-webhook'].map((name) =>
      scrapeConfigOf(pick('PodMonitor', name) as PodMonitor),
    );
    [prometheus, withoutOperator] = await Promise.all([
      startPrometheus(
        9090,
        [...monitors, apiServerJob()].map(inCluster),
        (pick('PrometheusRule') as { spec: object }).spec,
      ),
      startPrometheus(9091, [...(parse(documentedBlock('alerts.md', 'Set-up')) as ScrapeConfig[]), apiServerJob()]),
    ]);
    await ns.waitForReady('healthy');
    await prometheus.waitForData('nsprobe:webhook_failed_calls:sum');
    await withoutOperator.waitForData('up{job="nsprobe-webhook"} == 1');
    await failCalls();
    return () =>
      Promise.all([prometheus.stop(), withoutOperator.stop(), cluster.kubectl(['delete', '-f', '-'], parts)]);
  });

  it.each([
    ['the PodMonitor', () => prometheus],
    ['the documented scrape job', () => withoutOperator],
  ])("keeps the probed pod's namespace and name under %s", async (_, server) => {
    const [series] = await server().waitForData('nsprobe_probe_status{pod="healthy"} == 1');
    expect(series!.metric).toMatchObject({ job: 'nsprobe', node: cluster.node.name, namespace: ns.name });
    const [invalid] = await server().waitForData(`nsprobe_invalid_probes{namespace="${ns.name}"}`);
    expect(invalid!.metric).not.toHaveProperty('pod');
    await server().waitForData(`nsprobe_unverified_pods{job="nsprobe-controller", node="${idleNode}"} == 1`);
  });

  it.each(panelQueries)('has data for the panel $title $legendFormat', async ({ expr, legendFormat = '' }) => {
    // The fallback would hide a query that matches nothing.
    const query = expr.replace(' or vector(0)', '');
    const [series] = await prometheus.waitForData(fill(query));
    // With one cluster there is no such label, and the variable stays at All.
    await withoutOperator.waitForData(fill(query.replaceAll('$cluster', '.*')));
    const legendLabels = legendFormat.match(/(?<=\{\{)\w+/g) ?? [];
    expect(Object.keys(series!.metric)).toEqual(expect.arrayContaining(legendLabels));
  });

  it.each(dashboard.templating.list.filter(({ type }) => type === 'query'))('has a $name to pick', async (variable) => {
    const [, selector, label] = /^label_values\((.+), (\w+)\)$/.exec(variable.query)!;
    const values = (await prometheus.waitForData(fill(selector!))).map(({ metric }) => metric[label!]);
    expect(values).toContain(variables()[variable.name as 'cluster' | 'node' | 'namespace']);
  });

  // A quiet alert and one with a misspelled metric look alike, so each input must exist. No kube-state-metrics runs here.
  it.each(rules.map((rule) => [rule.alert ?? rule.record, rule.expr]))('has the inputs of %s', async (_, expr) => {
    await prometheus.query(expr);
    const selectors = expr.match(/\b([\w:]*nsprobe[_:][\w:]+|apiserver_\w+|up\b)(\{.*?\})?/g) ?? [];
    expect(selectors).not.toEqual([]);
    for (const selector of selectors) await prometheus.waitForData(selector);
  });

  it('has a bucket bound where NsprobeProbesLate draws its line', async () => {
    const bound = /> ([\d.]+)$/.exec(rules.find(({ alert }) => alert === 'NsprobeProbesLate')!.expr)![1]!;
    const bounds = (await prometheus.waitForData('nsprobe_schedule_lag_seconds_bucket')).map(({ metric }) => metric.le);
    expect(bounds).toContain(bound);
    // A quantile is never above the highest finite bound.
    expect(bounds.some((le) => Number(le) > Number(bound))).toBe(true);
  });

  it("evaluates every rule, and raises the invalid probe in its owner's namespace", async () => {
    const [alert] = await prometheus.waitForData('ALERTS{alertname="NsprobeInvalidProbes"}');
    expect(alert!.metric.namespace).toBe(ns.name);
    const { groups } = await prometheus.get<{ groups: { rules: { health: string }[] }[] }>('rules');
    expect(groups.flatMap((group) => group.rules.map(({ health }) => health))).toEqual(rules.map(() => 'ok'));
    expect(await prometheus.query('ALERTS{alertname="NsprobeWatchStale"}')).toEqual([]);
  });

  it('reports the calls that never reached the webhook, and nothing of a webhook that is well', async () => {
    await prometheus.waitForData('ALERTS{alertname="NsprobeWebhookCallsFailing", alertstate="firing"}');
    expect(await prometheus.query('ALERTS{alertname=~"NsprobeWebhook(Down|CertificateExpiring)"}')).toEqual([]);
  });

  it('finds nothing wrong with the metrics', async () => {
    for (const { text: input } of [await cluster.agent.metrics(), await controllerMetrics(cluster)]) {
      const result = await run([await tool('promtool'), 'check', 'metrics'], { input, allowFailure: true });
      expect(result).toEqual({ code: 0, stdout: '', stderr: '' });
    }
  });
});
