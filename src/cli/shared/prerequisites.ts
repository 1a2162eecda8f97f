import type { ApiClient } from '../../kube/client.js';
import type { ClusterOptions } from '../../kube/config/types.js';
import { CliError, EXIT } from './exit.js';
import type { LauncherFlags } from './launcher.js';

export async function requirePrivileges({ launcherSocket }: LauncherFlags): Promise<void> {
  const { preflight } = await import('../../transport/preflight.js');
  const failed = (await preflight(Boolean(launcherSocket)))
    .filter(({ ok }) => !ok)
    .map(({ name, message }) => `\n  ${name}: ${message}`);
  if (failed.length > 0) throw new CliError(EXIT.refused, `cannot enter pods' network namespaces:${failed.join('')}`);
}

export async function connectToCluster(options: ClusterOptions): Promise<ApiClient> {
  const { ApiClient, KubeconfigError } = await import('../../kube/client.js');
  return ApiClient.connect(options).catch((error: unknown) => {
    throw error instanceof KubeconfigError ? new CliError(EXIT.usage, error.message) : error;
  });
}
