/** All that nsprobe asks of the container runtime. */
export interface Runtime {
  /** Its name and version. */
  version(): Promise<string>;
  /** The UID of the pod that a container belongs to, or undefined if the container is not running. */
  podOfRunning(containerId: string): Promise<string | undefined>;
  /**
   * Runs the container's own exec or sleep preStop hook, and stops it. Resolves once it has stopped, with the cause if
   * the hook failed. Rejects if it is another pod's, or in a namespace that the stopper was not given.
   */
  stop(containerId: string, podUid: string, graceSeconds: number): Promise<string | undefined>;
}

/** A call failed before it had done anything to a container. After any other error, the hook may have run. */
export class NotBegunError extends Error {}

/** What the agent sends to the stopper, one on each line as JSON. */
export type Call = { readonly id: number } & (
  | { readonly method: 'version' }
  | { readonly method: 'podOfRunning'; readonly containerId: string }
  | {
      readonly method: 'stop';
      readonly containerId: string;
      readonly podUid: string;
      readonly graceSeconds: number;
    }
);

/** The stopper's answer to the call with the same `id`. */
export interface Result {
  readonly id: number;
  readonly value?: string | undefined;
  readonly error?: string;
  /** The error is a NotBegunError. */
  readonly notBegun?: boolean;
}

/** In full, since a runtime takes any prefix of an ID for it. */
const CONTAINER_ID = /^[0-9a-f]{64}$/;
const POD_UID = /^[\w-]{1,64}$/;

export function isCall(value: unknown): value is Call {
  const { id, method, containerId, podUid, graceSeconds } = (value ?? {}) as Record<string, unknown>;
  if (!isCount(id)) return false;
  if (method === 'version') return true;
  if (typeof containerId !== 'string' || !CONTAINER_ID.test(containerId)) return false;
  if (method === 'podOfRunning') return true;
  if (method !== 'stop' || typeof podUid !== 'string' || !POD_UID.test(podUid)) return false;
  return isCount(graceSeconds);
}

function isCount(value: unknown): boolean {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}
