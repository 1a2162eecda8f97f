import type { V1Status, V1StatusCause, V1StatusDetails } from '@kubernetes/client-node';

/** The most that an overloaded API server asks for. A longer wait may be one namespace's webhook's doing. */
export const MAX_SHARED_WAIT_MS = 32_000;
/** A wait beyond this limit can only be a mistake. */
const MAX_RETRY_AFTER_MS = 600_000;

/** The API server answered, with a refusal. Its message is for people: code goes by the other fields. */
export class ApiError extends Error {
  /** The HTTP status, or the code of an error inside a watch. */
  readonly status: number;
  /** Such as `NotFound`. Undefined if the answer was not a Status, as a proxy's is not. */
  readonly reason: string | undefined;
  readonly details: V1StatusDetails;
  /** How long the server asked us to wait, counted from its answer. */
  readonly retryAfterMs: number;

  constructor(status: number, body: V1Status, retryAfterHeaderMs = 0) {
    super(`the API server answered ${status}: ${body.message ?? 'no reason given'}`);
    this.status = status;
    this.reason = body.reason;
    this.details = body.details ?? {};
    const askedMs = Math.max(retryAfterHeaderMs, (this.details.retryAfterSeconds ?? 0) * 1000 || 0, 0);
    this.retryAfterMs = Math.min(askedMs, MAX_RETRY_AFTER_MS);
  }

  hasCause(matches: (cause: V1StatusCause) => boolean): boolean {
    return Array.isArray(this.details.causes) && this.details.causes.some(matches);
  }

  get isNamespaceGone(): boolean {
    return this.reason === 'NotFound' && this.details.kind === 'namespaces';
  }
}

/** Zero for an error that asks for no wait. */
export function retryAfterMsOf(error: unknown): number {
  return error instanceof ApiError ? error.retryAfterMs : 0;
}
