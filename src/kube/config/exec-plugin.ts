import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { codeOf } from '../../util/errors.js';
import { quote } from '../../util/printable.js';
import { type Cluster, type ExecPlugin, type Identity, KubeconfigError } from './types.js';

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];

interface ExecCredential {
  readonly apiVersion?: string;
  readonly status?: Partial<
    Record<'token' | 'clientCertificateData' | 'clientKeyData' | 'expirationTimestamp', string>
  >;
}

/** Returns a function that gives the plugin's credential. It runs the plugin again only once that has expired. */
export function pluginIdentity(plugin: ExecPlugin, cluster: Cluster, ca: Buffer | undefined): () => Promise<Identity> {
  if (!plugin.command) throw new KubeconfigError("the user's exec has no command");
  if (!API_VERSIONS.includes(plugin.apiVersion ?? '')) {
    throw new KubeconfigError(
      `exec's apiVersion ${quote(plugin.apiVersion ?? '')} is not ${API_VERSIONS.join(' or ')}`,
    );
  }
  let identity: Promise<Identity> | undefined;
  let expiresAt = Infinity;
  const renew = async (): Promise<Identity> => {
    expiresAt = Infinity;
    try {
      const { token, clientCertificateData, clientKeyData, expirationTimestamp } = await run(plugin, cluster, ca);
      if (expirationTimestamp) expiresAt = Date.parse(expirationTimestamp);
      return { authorization: token && `Bearer ${token}`, cert: clientCertificateData, key: clientKeyData };
    } catch (error) {
      expiresAt = 0;
      throw error;
    }
  };
  return () => (identity = identity && Date.now() < expiresAt ? identity : renew());
}

async function run(plugin: ExecPlugin, cluster: Cluster, ca?: Buffer): Promise<NonNullable<ExecCredential['status']>> {
  const { apiVersion, command = '', args = [], env = [], interactiveMode, installHint = '' } = plugin;
  const fail = (why: string): never => {
    throw new Error(`the kubeconfig's exec plugin ${quote(command)} ${why}`);
  };
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) fail('needs a terminal');
  const spec = { interactive, ...(plugin.provideClusterInfo && { cluster: describeCluster(cluster, ca) }) };
  const child = spawn(command, args, {
    // Its standard error holds any prompt to sign in.
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    env: {
      ...process.env,
      ...Object.fromEntries(env.map(({ name = '', value = '' }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
    },
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error: unknown) =>
    fail(`cannot be run (${codeOf(error) ?? 'no cause'}). ${installHint}`.trim()),
  );
  if (child.exitCode !== 0) fail(`ended with ${child.signalCode ?? `exit code ${String(child.exitCode)}`}`);

  const credential = credentialIn(output);
  if (credential?.apiVersion !== apiVersion) fail(`printed no ExecCredential of ${apiVersion ?? ''} as JSON`);
  const status = credential?.status ?? {};
  const isWhole = status.token || (status.clientCertificateData && status.clientKeyData);
  return isWhole ? status : fail('gave neither a token nor a certificate and its key');
}

/** The parser's message would quote the token. */
function credentialIn(output: string): ExecCredential | null {
  try {
    return JSON.parse(output) as ExecCredential | null;
  } catch {
    return null;
  }
}

function describeCluster(cluster: Cluster, ca: Buffer | undefined): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca?.toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}
