// A kubeconfig's entries, by the file's own names. Paths in them are absolute.

export class KubeconfigError extends Error {}

export interface ClusterOptions {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
  /** Pods are listed and watched as the node `nodeName`, and only that node's are seen. */
  readonly nodeScopedReads?: boolean | undefined;
  readonly nodeName?: string | undefined;
}

export interface Cluster {
  readonly server?: string;
  readonly 'certificate-authority'?: string;
  readonly 'certificate-authority-data'?: string;
  readonly 'insecure-skip-tls-verify'?: boolean;
  readonly 'tls-server-name'?: string;
  readonly 'proxy-url'?: string;
  readonly extensions?: readonly { readonly name?: string; readonly extension?: unknown }[];
}

export interface ExecPlugin {
  readonly apiVersion?: string;
  readonly command?: string;
  readonly args?: readonly string[];
  readonly env?: readonly { readonly name?: string; readonly value?: string }[];
  readonly installHint?: string;
  readonly interactiveMode?: string;
  readonly provideClusterInfo?: boolean;
}

export interface User {
  readonly token?: string;
  readonly tokenFile?: string;
  readonly username?: string;
  readonly password?: string;
  readonly 'client-certificate'?: string;
  readonly 'client-certificate-data'?: string;
  readonly 'client-key'?: string;
  readonly 'client-key-data'?: string;
  readonly as?: string;
  readonly 'as-uid'?: string;
  readonly 'as-groups'?: readonly string[];
  readonly 'as-user-extra'?: Readonly<Record<string, readonly string[] | undefined>>;
  readonly exec?: ExecPlugin;
  readonly 'auth-provider'?: { readonly name?: string; readonly config?: unknown };
}

/** What a context comes to. */
export interface Selection {
  /** Undefined for a pod's own service account. */
  readonly context: string | undefined;
  readonly cluster: Cluster;
  readonly user: User;
  readonly namespace: string;
}

/** What a user proves itself with. */
export interface Identity {
  readonly authorization?: string | undefined;
  readonly cert?: string | Buffer | undefined;
  readonly key?: string | Buffer | undefined;
}
