import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
// The package's entry point would add the generated client for every API, which costs over 60 MiB.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../errors.js';

export interface ClusterOptions {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

export class KubeconfigError extends Error {}

/** Where the API server is, and how to authenticate to it now: tokens and certificates rotate. */
export class Credentials {
  readonly server: URL;
  readonly namespace: string;
  readonly #config = new KubeConfig();

  constructor({ kubeconfig, context }: ClusterOptions) {
    this.#load(kubeconfig);
    if (context !== undefined) {
      if (!this.#config.getContextObject(context)) {
        throw new KubeconfigError(`the kubeconfig has no context "${context}": see kubectl config get-contexts`);
      }
      this.#config.setCurrentContext(context);
    }
    const { server, proxyUrl } = this.#config.getCurrentCluster() ?? {};
    if (proxyUrl)
      throw new KubeconfigError('proxy-url is not supported: use a context that reaches the server directly');
    if (server === undefined || !URL.canParse(server)) {
      throw new KubeconfigError('the kubeconfig names no API server: choose a context with --context');
    }
    this.server = new URL(server);
    this.namespace = this.#config.getContextObject(this.#config.getCurrentContext())?.namespace ?? 'default';
  }

  async current(): Promise<{ headers: Record<string, string>; tls: ConnectionOptions }> {
    const options: RequestOptions = {};
    await this.#config.applyToHTTPSOptions(options);
    const headers = { ...(options.headers as Record<string, string> | undefined) };
    if (options.auth) headers['Authorization'] = `Basic ${Buffer.from(options.auth).toString('base64')}`;
    const { ca, cert, key, servername, rejectUnauthorized = true } = options;
    return { headers, tls: { ca, cert, key, servername, rejectUnauthorized } };
  }

  #load(file: string | undefined): void {
    // With nothing to go on, KubeConfig would settle for localhost:8080.
    const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
    if (!file && !KUBECONFIG && !KUBERNETES_SERVICE_HOST && !existsSync(join(homedir(), '.kube/config'))) {
      throw new KubeconfigError('no cluster is configured: pass --kubeconfig or set KUBECONFIG');
    }
    try {
      if (file) this.#config.loadFromFile(file);
      else this.#config.loadFromDefault();
    } catch (error) {
      // Later lines of a YAML error quote the file, which holds secrets.
      throw new KubeconfigError(`cannot read the kubeconfig: ${messageOf(error).split('\n')[0] ?? ''}`);
    }
  }
}
