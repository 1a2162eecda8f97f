import { once } from 'node:events';
import type { NamespaceGlobs } from '../../spec/namespaces.js';
import { createLogger, throttled } from '../../telemetry/log.js';
import type { ListenAddress } from '../../telemetry/server.js';
import { systemClock } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';
import { VERSION } from '../../util/version.js';
import { type CertificateFiles, followKeyPair, readKeyPair } from '../../webhook/certificate.js';
import { WebhookMetrics } from '../../webhook/metrics.js';
import { createWebhook } from '../../webhook/server.js';
import { CliError, EXIT } from '../shared/exit.js';

export interface WebhookFlags extends CertificateFiles {
  readonly address: ListenAddress;
  readonly liveness?: boolean;
  readonly exec?: boolean;
  readonly ownNamespace: string;
  readonly namespaces?: NamespaceGlobs;
  readonly unsupportedRuntimeClasses: readonly string[];
  readonly logLevel: string;
}

export async function runWebhook(flags: WebhookFlags): Promise<void> {
  const { liveness = false, exec = false, ownNamespace, namespaces, unsupportedRuntimeClasses } = flags;
  const keyPair = await readKeyPair(flags).catch((error: unknown) => {
    const fix = '--tls-cert-file and --tls-key-file must be a certificate and its key, as PEM';
    throw new CliError(EXIT.usage, `cannot use the certificate (${messageOf(error)}): ${fix}`);
  });
  const log = createLogger(flags.logLevel);
  const logError = throttled(log);
  const metrics = new WebhookMetrics();
  const plan = { namespaces, unsupportedRuntimeClasses, canStopContainers: liveness };
  const server = createWebhook(keyPair, {
    plan,
    exec,
    ownNamespace,
    metrics,
    onError: (error) => logError('review', error),
  });
  await once(server.listen(flags.address), 'listening').catch((error: unknown) => {
    throw new CliError(EXIT.usage, `cannot listen (${messageOf(error)}): choose another --address`);
  });
  server.on('error', (error) => logError('accept', error));

  metrics.setCertificate(keyPair.cert);
  followKeyPair(flags, keyPair, systemClock, {
    onRenewed: (renewed) => {
      server.setSecureContext(renewed);
      metrics.setCertificate(renewed.cert);
      log.info('took up a new certificate');
    },
    onError: (error) => logError('certificate', error),
  });
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.once(signal, () => {
      // So that a connection that is busy now ends with its answer.
      server.keepAliveTimeout = 1;
      server.close(() => process.exit(EXIT.ok));
    });
  }
  log.info({ version: VERSION, address: server.address(), liveness, exec }, 'started');
}
