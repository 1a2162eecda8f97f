import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { codeOf } from '../util/errors.js';
import { quote } from '../util/printable.js';
import { select } from './config/select.js';
import {
  type Cluster,
  type ClusterOptions,
  type Identity,
  KubeconfigError,
  type Selection,
  type User,
} from './config/types.js';

export type RequestHeaders = Record<string, string | string[]>;
type Tunnel = (timeoutMs: number) => Promise<Socket>;

/** Where the API server is, and how to authenticate to it now: tokens and certificates rotate. */
export class Credentials {
  readonly server: URL;
  readonly context: string | undefined;
  readonly namespace: string;
  /** Set if the server is behind a proxy. */
  tunnel: Tunnel | undefined;
  readonly #cluster: Cluster;
  readonly #impersonation: RequestHeaders;
  #identity: () => Identity | Promise<Identity> = () => ({});

  private constructor({ context, namespace, cluster, user }: Selection) {
    this.server = serverOf(cluster);
    this.context = context;
    this.namespace = namespace;
    this.#cluster = cluster;
    this.#impersonation = impersonationOf(user);
  }

  /** Rejects with a KubeconfigError. It runs no plugin and sends nothing yet. */
  static async load(options: ClusterOptions): Promise<Credentials> {
    const selection = await select(options);
    const credentials = new Credentials(selection);
    // Like kubectl, it sends no credential in the clear.
    if (credentials.server.protocol === 'https:') credentials.#identity = await identityOf(selection);
    // A proxy that a cluster injects into every pod is not for the way to its own API server.
    if (selection.context !== undefined) credentials.tunnel = await tunnelTo(credentials.server, selection.cluster);
    return credentials;
  }

  get isImpersonating(): boolean {
    return Object.keys(this.#impersonation).length > 0;
  }

  async headers(): Promise<RequestHeaders> {
    const { authorization } = await this.#identity();
    return { ...this.#impersonation, ...(authorization && { Authorization: authorization }) };
  }

  async tls(): Promise<ConnectionOptions> {
    if (this.server.protocol !== 'https:') return {};
    const { cert, key } = await this.#identity();
    const { 'tls-server-name': servername, 'insecure-skip-tls-verify': isInsecure } = this.#cluster;
    return {
      ca: pemOf(this.#cluster, 'certificate-authority'),
      cert,
      key,
      servername,
      rejectUnauthorized: !isInsecure,
    };
  }
}

function serverOf({ server }: Cluster): URL {
  if (!server) throw new KubeconfigError('the kubeconfig names no API server: choose a context with --context');
  const text = server.includes('://') ? server : `http://${server}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username) return url;
  throw new KubeconfigError("the kubeconfig's server must be an http or https URL, with no user name in it");
}

async function identityOf({ cluster, user }: Selection): Promise<() => Identity | Promise<Identity>> {
  if ((user.token || user.tokenFile) && user.username) {
    throw new KubeconfigError("the kubeconfig's user has both a token and a username: keep one");
  }
  const fromFiles = (): Identity => ({
    authorization: authorizationOf(user),
    cert: pemOf(user, 'client-certificate'),
    key: pemOf(user, 'client-key'),
  });
  const [{ authorization, cert, key }, ca] = [fromFiles(), pemOf(cluster, 'certificate-authority')];
  if (cert && !key) throw new KubeconfigError("the kubeconfig's user has a client-certificate and no client-key");
  if (user['auth-provider'] && !authorization) {
    const provided = (await import('./config/auth-provider.js')).providerIdentity(user['auth-provider']);
    return async () => ({ ...fromFiles(), ...(await provided()) });
  }
  if (!user.exec || authorization || cert) return fromFiles;
  return (await import('./config/exec-plugin.js')).pluginIdentity(user.exec, cluster, ca);
}

function authorizationOf({ token, tokenFile, username, password = '' }: User): string | undefined {
  const bearer = tokenFile ? tokenIn(tokenFile, token) : token;
  if (bearer) return `Bearer ${bearer}`;
  return username && `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** A token that is given beside the file stands in for it while it cannot be read. */
function tokenIn(file: string, standIn: string | undefined): string | undefined {
  try {
    return readFileOf('tokenFile', file).toString().trim() || standIn;
  } catch (error) {
    if (standIn) return standIn;
    throw error;
  }
}

function pemOf<Key extends string>(entry: Partial<Record<Key | `${Key}-data`, string>>, key: Key): Buffer | undefined {
  const [file, data] = [entry[key], entry[`${key}-data`]];
  if (data) return Buffer.from(data, 'base64');
  return file ? readFileOf(key, file) : undefined;
}

function readFileOf(key: string, file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new KubeconfigError(`cannot read the ${key} ${quote(file)} (${codeOf(error) ?? 'no cause'})`);
  }
}

function impersonationOf(user: User): RequestHeaders {
  const extra = Object.entries(user['as-user-extra'] ?? {});
  const others = [
    ['Impersonate-Uid', user['as-uid'] ? [user['as-uid']] : []],
    ['Impersonate-Group', user['as-groups'] ?? []],
    ...extra.map(([key, values = []]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values] as const),
  ] as const;
  const given = others.filter(([, values]) => values.length > 0).map(([name, values]) => [name, [...values]] as const);
  if (user.as) return { 'Impersonate-User': user.as, ...Object.fromEntries(given) };
  if (given.length === 0) return {};
  throw new KubeconfigError("the kubeconfig's as-uid, as-groups and as-user-extra need as: name the user");
}

async function tunnelTo(server: URL, cluster: Cluster): Promise<Tunnel | undefined> {
  const { proxyFor, tunnel } = await import('./config/proxy.js');
  const proxy = proxyFor(server, cluster['proxy-url'], process.env);
  return proxy && ((timeoutMs) => tunnel(proxy, server, timeoutMs));
}
