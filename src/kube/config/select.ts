import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { type ClusterOptions, KubeconfigError, type Selection } from './types.js';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Chooses the cluster and the user that kubectl would. Where that would settle for localhost:8080, this refuses. */
export async function select({ kubeconfig, context }: ClusterOptions): Promise<Selection> {
  const listed = process.env['KUBECONFIG']
    ? process.env['KUBECONFIG'].split(delimiter)
    : [join(homedir(), '.kube/config')];
  const paths = kubeconfig ? [kubeconfig] : listed.filter((path) => existsSync(path));
  // In a pod there is no file, and so no need for the code that reads one.
  const hasChoice = paths.length > 0 || Boolean(context);
  const selection = (hasChoice ? (await import('./files.js')).selectFrom(paths, context) : undefined) ?? podsAccount();
  if (selection) return selection;
  throw new KubeconfigError(
    paths.length > 0
      ? 'the kubeconfig has no current-context: choose a context with --context'
      : 'no cluster is configured: pass --kubeconfig or set KUBECONFIG',
  );
}

function podsAccount(): Selection | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = process.env;
  if (!host || !port || !existsSync(`${ACCOUNT}/token`)) return undefined;
  const mounted = existsSync(`${ACCOUNT}/namespace`) ? readFileSync(`${ACCOUNT}/namespace`, 'utf8').trim() : '';
  return {
    context: undefined,
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      'certificate-authority': `${ACCOUNT}/ca.crt`,
    },
    user: { tokenFile: `${ACCOUNT}/token` },
    namespace: POD_NAMESPACE || mounted || 'default',
  };
}
