// A chart that made the webhook's certificate would render differently each time. So it is made in the cluster.
import type { V1MutatingWebhookConfiguration, V1Secret } from '@kubernetes/client-node';
import type { RequestClient } from '../kube/api.js';
import type { Logger } from '../telemetry/log.js';
import type { Clock } from '../util/clock.js';
import { certificatesIn } from '../util/key-pair.js';
import { isUsable, madeAt, makeKeyPair } from './self-signed.js';

const SECRET = 'nsprobe-webhook-tls';
const CONFIGURATIONS = ['mutating', 'validating'].map(
  (kind) => `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations/nsprobe`,
);
/** An upgrade to another source of certificates takes this off, some time before it ends the keeper. */
const OPT_IN = 'nsprobe.io/inject-ca';
const FIELD_MANAGER = 'nsprobe-certificate';
/** Kubelet takes a minute or two to bring the webhook's pods a new certificate. */
const TRUST_OLD_MS = 600_000;
const MAX_TRUSTED = 4;

const toBase64 = (text: string): string => Buffer.from(text).toString('base64');
const fromBase64 = (data = ''): string => Buffer.from(data, 'base64').toString();

export interface KeeperParts {
  readonly client: RequestClient;
  readonly clock: Clock;
  readonly log: Pick<Logger, 'info'>;
  readonly ownNamespace: string;
}

/**
 * Sees to it that the Secret holds a good certificate, and that the API server trusts it. Each write names the version
 * that it read, so a second keeper does no harm.
 */
export async function keepCertificate(parts: KeeperParts): Promise<void> {
  const cert = await storedOrNewCertificate(parts);
  for (const path of CONFIGURATIONS) await trust(parts, path, cert);
}

async function storedOrNewCertificate({ client, clock, log, ownNamespace }: KeeperParts): Promise<string> {
  const path = `/api/v1/namespaces/${ownNamespace}/secrets/${SECRET}`;
  const host = `nsprobe-webhook.${ownNamespace}.svc`;
  const { metadata, data = {} } = await client.request<V1Secret>('GET', path);
  const stored = { cert: fromBase64(data['tls.crt']), key: fromBase64(data['tls.key']) };
  if (isUsable(stored, host, clock.wallTime())) return stored.cert;

  const { cert, key } = await makeKeyPair(host, clock.wallTime());
  await client.request('PATCH', `${path}?fieldManager=${FIELD_MANAGER}`, {
    metadata: { resourceVersion: metadata?.resourceVersion },
    data: { 'tls.crt': toBase64(cert), 'tls.key': toBase64(key) },
  });
  log.info('made a new certificate');
  return cert;
}

async function trust({ client, clock, log }: KeeperParts, path: string, cert: string): Promise<void> {
  let configuration = await client.request<V1MutatingWebhookConfiguration>('GET', path);
  if (configuration.metadata?.annotations?.[OPT_IN] !== 'true') return;
  const patch = (fields: V1MutatingWebhookConfiguration): Promise<V1MutatingWebhookConfiguration> =>
    client.request('PATCH', `${path}?fieldManager=${FIELD_MANAGER}`, {
      ...fields,
      metadata: { ...fields.metadata, resourceVersion: configuration.metadata?.resourceVersion },
    });

  const hooks = configuration.webhooks ?? [];
  const bundles = hooks.map(({ clientConfig }) => fromBase64(clientConfig.caBundle));
  const isNew = clock.wallTime() - madeAt(cert) < TRUST_OLD_MS;
  const wanted = bundleOf(isNew ? [cert, ...bundles] : [cert]);
  if (bundles.some((bundle) => bundle !== wanted)) {
    const clientConfig = { caBundle: toBase64(wanted) };
    configuration = await patch({ webhooks: hooks.map((hook) => ({ ...hook, clientConfig })) });
    log.info({ configuration: configuration.kind }, 'set the CA bundle');
  }

  // While we own the field, Helm 4 refuses a rollback or an upgrade that sets a CA bundle of its own.
  const owners = configuration.metadata?.managedFields ?? [];
  const others = owners.filter(({ manager }) => manager !== FIELD_MANAGER);
  if (others.length > 0 && others.length < owners.length) await patch({ metadata: { managedFields: others } });
}

function bundleOf(pems: string[]): string {
  return `${[...new Set(pems.flatMap(certificatesIn))].slice(0, MAX_TRUSTED).join('\n')}\n`;
}
