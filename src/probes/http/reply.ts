import type { Attempt } from '../attempt.js';
import { BodyScan } from '../body-scan.js';
import { Failure } from '../failure.js';
import type { HttpRequest } from './request.js';
import type { HttpHandler } from '../types.js';

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** Go reads this much of a redirect's body before it moves on, unless the body is declared longer. */
const REDIRECT_BODY_LIMIT = 2048;

export interface Expectation {
  readonly status: HttpHandler['status'];
  readonly contains: Buffer | undefined;
}

/** Reads one reply, of either HTTP version, as far as kubelet would. `onHead` and `onData` say whether to go on. */
export class HttpReply {
  /** 0 until the head is in. */
  status = 0;
  private redirect: HttpRequest | Failure | undefined;
  private body: BodyScan;

  constructor(
    private readonly attempt: Attempt,
    private readonly request: HttpRequest,
    private readonly expected: Expectation,
  ) {
    this.body = new BodyScan(expected.contains);
  }

  /** `length` is NaN if none is declared. */
  onHead(status: number, location: string | undefined, length: number): boolean {
    this.status = status;
    this.attempt.waitingFor = "the end of the reply's body";
    if (location && REDIRECTS.has(status) && !this.isListed()) {
      try {
        this.redirect = this.request.redirect(location);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        this.redirect = error;
        return false;
      }
    }
    if (!this.redirect) return status >= 200;
    this.body = new BodyScan(undefined, REDIRECT_BODY_LIMIT);
    return !(length > REDIRECT_BODY_LIMIT);
  }

  onData(chunk: Buffer): boolean {
    this.body.add(chunk);
    return !this.body.full;
  }

  /** The next request, or the detail of a pass; else it throws. `interruption` is what ended the reading early. */
  conclude(interruption: Failure | undefined): HttpRequest | string {
    const { status, redirect } = this;
    if (redirect instanceof Failure) throw redirect;
    if (redirect && interruption?.kind !== 'timeout') return redirect;
    if (interruption && (!status || redirect)) throw interruption;
    // A bad status is the cause, whatever then became of its body.
    const passes = this.expected.status ? this.isListed() : status >= 200 && status < 400;
    if (!passes) throw new Failure(`HTTP status ${status}${this.expected.status ? ' is not in expect.status' : ''}`);
    if (interruption) throw interruption;
    if (!this.body.found) throw new Failure('the first 10 KiB of the body lack the text of expect.contains');
    return `HTTP status ${status}`;
  }

  private isListed(): boolean {
    return this.expected.status?.some(([from, to]) => this.status >= from && this.status <= to) ?? false;
  }
}
