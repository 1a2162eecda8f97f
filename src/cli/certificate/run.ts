import { Registry } from 'prom-client';
import { keepCertificate } from '../../certificate/keeper.js';
import { ApiError, retryAfterMsOf } from '../../kube/api-error.js';
import type { ListenAddress } from '../../server/server.js';
import { createLogger, throttled } from '../../telemetry/log.js';
import { registerProcessMetrics } from '../../telemetry/process-metrics.js';
import { sleep, systemClock } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';
import { VERSION } from '../../util/version.js';
import { checkedName } from '../shared/cluster-pods.js';
import { EXIT } from '../shared/exit.js';
import { untilInterrupted } from '../shared/follow.js';
import { connectToCluster, serveMetrics } from '../shared/prerequisites.js';

/** Also the longest that a hook which an upgrade adds goes without its CA bundle. */
const POLL_MS = 2000;

export interface CertificateFlags {
  readonly ownNamespace: string;
  readonly kubeconfig?: string;
  readonly metricsAddress: ListenAddress;
  readonly logLevel: string;
}

export async function runCertificate(flags: CertificateFlags): Promise<void> {
  const ownNamespace = checkedName('namespace', flags.ownNamespace);
  const client = await connectToCluster(flags);
  const log = createLogger(flags.logLevel);
  const logError = throttled(log);
  const registry = new Registry();
  registerProcessMetrics(registry);
  const served = {
    problem: 'it has not checked the certificate yet' as string | undefined,
    metrics: { contentType: registry.contentType, render: () => registry.metrics() },
  };
  await serveMetrics(flags.metricsAddress, served, log);
  log.info({ version: VERSION, ownNamespace }, 'started');

  await untilInterrupted(async (signal) => {
    while (!signal.aborted) {
      let waitMs = POLL_MS;
      try {
        await keepCertificate({ client, clock: systemClock, log, ownNamespace });
        served.problem = undefined;
      } catch (error) {
        served.problem = explain(error);
        logError('certificate', served.problem);
        waitMs = Math.max(waitMs, retryAfterMsOf(error));
      }
      await sleep(systemClock, waitMs, signal);
    }
  });
  process.exit(EXIT.ok);
}

function explain(error: unknown): string {
  const isMissing = error instanceof ApiError && error.status === 404;
  return isMissing ? `${error.message}: apply the chart again to restore it` : messageOf(error);
}
