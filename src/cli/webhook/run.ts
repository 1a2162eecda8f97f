import { createLogger, throttled } from '../../telemetry/log.js';
import { systemClock } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';
import { VERSION } from '../../util/version.js';
import { followKeyPair, readKeyPair } from '../../webhook/certificate.js';
import { WebhookMetrics } from '../../webhook/metrics.js';
import { serveWebhook } from '../../webhook/server.js';
import { CliError, EXIT } from '../shared/exit.js';
import { admitOptionsOf, type WebhookFlags } from './options.js';

export async function runWebhook(flags: WebhookFlags): Promise<void> {
  const keyPair = await readKeyPair(flags).catch((error: unknown) => {
    const fix =
      '--tls-cert-file and --tls-key-file must be a certificate and its key, as PEM, that the API server accepts';
    throw new CliError(EXIT.usage, `cannot use the certificate (${messageOf(error)}): ${fix}`);
  });
  const log = createLogger(flags.logLevel);
  const logError = throttled(log);
  const metrics = new WebhookMetrics();
  const onError = (error: unknown): void => logError('request', error);
  const options = { ...admitOptionsOf(flags), metrics, onError };
  const server = await serveWebhook(flags.address, keyPair, options).catch((error: unknown) => {
    throw new CliError(EXIT.usage, `cannot listen (${messageOf(error)}): choose another --address`);
  });

  metrics.setCertificate(keyPair.cert);
  followKeyPair(flags, keyPair, systemClock, {
    onRenewed: (renewed) => {
      server.useKeyPair(renewed);
      metrics.setCertificate(renewed.cert);
      log.info('took up a new certificate');
    },
    onError: (error) => logError('certificate', error),
  });
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.once(signal, () => void server.close().then(() => process.exit(EXIT.ok)));
  }
  log.info(
    { version: VERSION, address: server.address(), liveness: options.plan.canStopContainers, exec: options.exec },
    'started',
  );
}
