/** All that nsprobe asks of the container runtime. */
export interface Runtime {
  /** Its name and version. */
  version(): Promise<string>;
  /** The UID of the pod that a container belongs to, or undefined if the container is not running. */
  podOfRunning(containerId: string): Promise<string | undefined>;
  /**
   * Runs the container's own exec or sleep preStop hook, and stops it. Resolves once it has stopped, with the cause if
   * the hook failed. Rejects if it is another pod's.
   */
  stop(containerId: string, podUid: string, graceSeconds: number): Promise<string | undefined>;
}

/** What the agent sends to the stopper, one on each line as JSON. */
export type Call = { readonly id: number } & (
  | { readonly method: 'version' }
  | { readonly method: 'podOfRunning'; readonly containerId: string }
  | { readonly method: 'stop'; readonly containerId: string; readonly podUid: string; readonly graceSeconds: number }
);

/** The stopper's answer to the call with the same `id`. */
export interface Result {
  readonly id: number;
  readonly value?: string | undefined;
  readonly error?: string;
}
