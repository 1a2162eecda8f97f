import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cluster, tool, waitFor } from '../cluster/index.js';
import { asHost } from '../cluster/node/addresses.js';

interface Relabeling {
  action: string;
  sourceLabels?: string[];
  targetLabel?: string;
  regex?: string;
  replacement?: string;
}

export interface PodMonitor {
  metadata: { name: string; namespace: string };
  spec: {
    selector: { matchLabels: Record<string, string> };
    podMetricsEndpoints: [
      { port: string; scheme?: string; tlsConfig?: { insecureSkipVerify: boolean }; honorLabels?: boolean; relabelings?: Relabeling[] },
    ];
  };
}

export interface ScrapeConfig {
  kubernetes_sd_configs: object[];
  [setting: string]: unknown;
}

export interface Series {
  metric: Record<string, string>;
  value: [time: number, value: string];
}

/** What the Prometheus Operator makes of a PodMonitor, with the target labels that clash with the agent's. */
export function scrapeConfigOf({ metadata, spec }: PodMonitor): ScrapeConfig {
  const [{ port, scheme, tlsConfig, honorLabels, relabelings = [] }] = spec.podMetricsEndpoints;
  const meta = (name: string) => [`__meta_kubernetes_${name.replace(/\W/g, '_')}`];
  const keep = (name: string, regex: string) => ({ action: 'keep', source_labels: meta(name), regex });
  return {
    job_name: `podMonitor/${metadata.namespace}/${metadata.name}/0`,
    honor_labels: honorLabels,
    scheme,
    tls_config: { insecure_skip_verify: tlsConfig?.insecureSkipVerify },
    kubernetes_sd_configs: [{ role: 'pod', namespaces: { names: [metadata.namespace] } }],
    relabel_configs: [
      ...Object.entries(spec.selector.matchLabels).map(([name, value]) => keep(`pod_label_${name}`, value)),
      keep('pod_container_port_name', port),
      { source_labels: meta('namespace'), target_label: 'namespace' },
      { source_labels: meta('pod_container_name'), target_label: 'container' },
      { source_labels: meta('pod_name'), target_label: 'pod' },
      { target_label: 'job', replacement: `${metadata.namespace}/${metadata.name}` },
      ...relabelings.map(({ sourceLabels, targetLabel, ...rest }) => ({
        source_labels: sourceLabels,
        target_label: targetLabel,
        ...rest,
      })),
    ],
  };
}

/** The job that a cluster's own monitoring has for the API server, cut down to its counts of admissions. */
export const apiServerJob = (): ScrapeConfig => ({
  job_name: 'apiserver',
  scheme: 'https',
  // Its page is large.
  scrape_interval: '4s',
  authorization: { credentials_file: join(cluster.node.state, 'admin.token') },
  tls_config: { ca_file: join(cluster.node.state, 'cert.pem') },
  static_configs: [{ targets: [`${asHost(cluster.node.apiIp)}:443`] }],
  kubernetes_sd_configs: [],
  relabel_configs: [],
  metric_relabel_configs: [{ action: 'keep', source_labels: ['__name__'], regex: 'apiserver_admission_webhook_.*' }],
});

/** Runs a real Prometheus in the node, which finds its targets through the API server. */
export async function startPrometheus(port: number, jobs: ScrapeConfig[], rules: object = {}) {
  const { node } = cluster;
  const folder = mkdtempSync(join(node.state, 'prometheus-'));
  const discoveryOf = (job: ScrapeConfig) => job.kubernetes_sd_configs.map((each) => ({ ...each, kubeconfig_file: node.kubeconfig }));
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: ['rules.json'],
    scrape_configs: jobs.map((job) => ({ ...job, kubernetes_sd_configs: discoveryOf(job) })),
  };
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  writeFileSync(join(folder, 'rules.json'), JSON.stringify(rules));
  const address = `127.0.0.1:${port}`;
  const flags = ['--config.file=config.json', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
  const server = await node.spawn([await tool('prometheus'), ...flags], { cwd: folder });
  await waitFor('Prometheus', async () => {
    const response = await node.http(`http://${address}/-/ready`).catch(() => undefined);
    if (response?.status !== 200) throw new Error(server.output());
    return true;
  });

  async function get<T>(path: string): Promise<T> {
    const { status, body } = await node.http(`http://${address}/api/v1/${path}`);
    if (status !== 200) throw new Error(body);
    return (JSON.parse(body) as { data: T }).data;
  }
  const query = async (expr: string) =>
    (await get<{ result: Series[] }>(`query?query=${encodeURIComponent(expr)}`)).result;
  const waitForData = (expr: string) =>
    waitFor(
      `data for ${expr}`,
      async () => {
        const series = (await query(expr)).filter(({ value }) => value[1] !== 'NaN');
        return series.length > 0 && series;
      },
      { intervalMs: 250 },
    );
  return { get, query, waitForData, stop: () => server.stop('SIGKILL') };
}

export type Prometheus = Awaited<ReturnType<typeof startPrometheus>>;
