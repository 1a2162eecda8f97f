import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { quote } from '../../util/printable.js';
import { type Identity, KubeconfigError, type User } from './types.js';

const PROVIDERS = ['oidc', 'gcp', 'azure', 'exec', 'tokenFile'];

/** Returns a function that gives the provider's token, renewed if it has expired. */
export function providerIdentity(authProvider: NonNullable<User['auth-provider']>): () => Promise<Identity> {
  if (!PROVIDERS.includes(authProvider.name ?? '')) {
    throw new KubeconfigError(
      `the auth-provider ${quote(authProvider.name ?? '')} is not supported: use an exec plugin`,
    );
  }
  const config = new KubeConfig();
  // Only the token is taken from it, so its server is never used.
  config.loadFromClusterAndUser(
    { name: 'any', server: 'https://any', skipTLSVerify: false },
    { name: 'any', authProvider },
  );
  return async () => {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    const authorization = (options.headers as Record<string, string> | undefined)?.['Authorization'];
    if (!authorization) throw new Error("the kubeconfig's auth-provider has no valid token: run kubectl to sign in");
    return { authorization };
  };
}
