import type { V1Status } from '@kubernetes/client-node';
import type { Dispatcher } from 'undici';
import type { Clock, Timer } from '../util/clock.js';
import { ApiError } from './api-error.js';
import type { RequestLimits } from './api.js';

/** A Status that is cut short loses its reason and details, so this is far more than one needs. */
const MAX_ERROR_BODY = 256 * 1024;

interface Receiver extends RequestLimits {
  readonly clock: Clock;
  readonly onOpen?: (() => void) | undefined;
  onData(chunk: Buffer): unknown;
}

/** Sends one request, and passes on the body of a 2xx reply as it comes. */
export function exchange(
  dispatcher: Dispatcher,
  request: Dispatcher.DispatchOptions,
  receiver: Receiver,
): Promise<void> {
  const { clock, timeoutMs, signal } = receiver;
  let timer: Timer | undefined;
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
      timer = clock.after(timeoutMs, () => giveUp(`no answer from the API server in ${timeoutMs / 1000} s`));
    }
    dispatcher.dispatch(request, {
      onRequestStart(controller) {
        started = controller;
        // A request that was given up on must not go out later, after a newer one.
        if (givenUp) controller.abort(givenUp);
      },
      onResponseStart(_, status, headers) {
        if (status >= 300) refusal = { status, retryAfterMs: parseRetryAfter(headers['retry-after'], clock), body: '' };
        else receiver.onOpen?.();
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
        if (refusal) reject(new ApiError(refusal.status, parseStatus(refusal.body), refusal.retryAfterMs));
        else resolve();
      },
      onResponseError: (_, error) => reject(error),
    });
  }).finally(() => timer?.cancel());
}

/** The header holds seconds or, from some proxies, a date. */
function parseRetryAfter(header: string | string[] | undefined, clock: Clock): number {
  if (typeof header !== 'string') return 0;
  const seconds = Number(header);
  return (Number.isNaN(seconds) ? Date.parse(header) - clock.wallTime() : seconds * 1000) || 0;
}

function parseStatus(body: string): V1Status {
  try {
    return (JSON.parse(body) as V1Status | null) ?? {};
  } catch {
    return { message: body.trim().slice(0, 200) };
  }
}
