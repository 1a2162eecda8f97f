import type { V1Status } from '@kubernetes/client-node';
import type { Dispatcher } from 'undici';

const MAX_ERROR_BODY = 16 * 1024;

/** The API server answered, with a refusal. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(`the API server answered ${status}: ${message}`);
  }
}

export interface Limits {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

interface Receiver extends Limits {
  onData(chunk: Buffer): unknown;
}

/** Sends one request, and passes on the body of a 2xx reply as it comes. */
export function exchange(
  dispatcher: Dispatcher,
  request: Dispatcher.DispatchOptions,
  receiver: Receiver,
): Promise<void> {
  const { timeoutMs, signal } = receiver;
  let timer: NodeJS.Timeout | undefined;
  return new Promise<void>((resolve, reject) => {
    let started: Dispatcher.DispatchController | undefined;
    let givenUp: Error | undefined;
    let refusal: { status: number; retryAfterMs: number; body: string } | undefined;
    const giveUp = (why: string): void => {
      givenUp = new Error(why);
      started?.abort(givenUp);
      reject(givenUp);
    };
    signal?.throwIfAborted();
    signal?.addEventListener('abort', () => giveUp('aborted'));
    if (timeoutMs !== undefined) {
      timer = setTimeout(giveUp, timeoutMs, `no answer from the API server in ${timeoutMs / 1000} s`);
    }
    dispatcher.dispatch(request, {
      onRequestStart(controller) {
        started = controller;
        // A request that was given up on must not go out later, after a newer one.
        if (givenUp) controller.abort(givenUp);
      },
      onResponseStart(_, status, headers) {
        if (status >= 300) refusal = { status, retryAfterMs: Number(headers['retry-after']) * 1000 || 0, body: '' };
      },
      onResponseData(controller, chunk) {
        try {
          if (!refusal) receiver.onData(chunk);
          else if (refusal.body.length < MAX_ERROR_BODY) refusal.body += chunk.toString();
        } catch (error) {
          controller.abort(error as Error);
        }
      },
      onResponseEnd() {
        if (refusal) reject(new ApiError(refusal.status, statusMessage(refusal.body), refusal.retryAfterMs));
        else resolve();
      },
      onResponseError: (_, error) => reject(error),
    });
  }).finally(() => clearTimeout(timer));
}

function statusMessage(body: string): string {
  try {
    return (JSON.parse(body) as V1Status).message ?? 'no reason given';
  } catch {
    return body.trim().slice(0, 200);
  }
}
