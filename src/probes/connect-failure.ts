import { closedEarly, Failure } from '../net/failure.js';
import { ConnectError } from '../net/pod-transport.js';

/** How ::1 answers when nothing listens there, or when the pod has no IPv6. */
const NO_FALLBACK = new Set(['ECONNREFUSED', 'EADDRNOTAVAIL', 'EAFNOSUPPORT', 'ENETUNREACH', 'EHOSTUNREACH']);

export function isRefusal(error: Error): boolean {
  return error instanceof ConnectError && error.code === 'ECONNREFUSED';
}

/** Whether an error at the fallback address adds nothing to a refusal at the first. */
export function meansNoFallback(error: Error): boolean {
  return error instanceof ConnectError && NO_FALLBACK.has(error.code);
}

/** Gives a Failure for a ConnectError, and any other error as it is. */
export function explainConnect(error: Error, hasReachedApp: boolean): Error {
  if (!(error instanceof ConnectError)) return error;
  switch (error.code) {
    case 'ETIMEDOUT':
      return new Failure('timed out connecting', 'timeout');
    case 'ECONNREFUSED':
      return new Failure('connection refused', hasReachedApp ? 'bad-answer' : 'refused');
    case 'NOT_LOCAL':
      return new Failure("the pod's network namespace does not hold this address");
    case 'DIVERTED':
      return new Failure(
        'NAT in the pod sent the connection to a proxy, and not to the app: set host: localhost',
        'diverted',
      );
    case 'NO_LISTENER':
      return new Failure(
        'nothing listens here, and NAT in the pod sent the connection to a proxy: set host: localhost',
      );
    // An app that accepts and resets at once may do so before or after the connect is seen to end.
    case 'ECONNRESET':
    case 'EPIPE':
      return closedEarly();
    default:
      return new Failure(`cannot connect (${error.code})`);
  }
}
