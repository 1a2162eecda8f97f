import type { ApiClient } from '../../kube/client.js';
import type { ClusterOptions } from '../../kube/config/types.js';
import type { ListenAddress, Server } from '../../server/server.js';
import type { Logger } from '../../telemetry/log.js';
import type { Served } from '../../telemetry/server.js';
import { messageOf } from '../../util/errors.js';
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

export async function serveMetrics(address: ListenAddress, served: Served, log: Logger): Promise<Server> {
  const [{ serveTelemetry }, { throttled }] = await Promise.all([
    import('../../telemetry/server.js'),
    import('../../telemetry/log.js'),
  ]);
  const logError = throttled(log);
  return serveTelemetry(address, served, (error) => logError('server', error)).catch((error: unknown) => {
    throw new CliError(EXIT.usage, `cannot serve metrics (${messageOf(error)}): choose another --metrics-address`);
  });
}
