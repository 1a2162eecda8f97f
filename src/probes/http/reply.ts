import { Failure } from '../../net/failure.js';
import type { Attempt } from '../attempt.js';
import { BodyScan } from '../body-scan.js';
import type { HttpHandler } from '../types.js';
import type { HttpRequest } from './request.js';

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** Go reads this much of a redirect's body before it moves on, unless the body is declared longer. */
const REDIRECT_BODY_LIMIT = 2048;
/** How some servers hang up on a client that is slow to send its request. */
const REQUEST_TIMEOUT = 408;

export interface Head {
  readonly status: number;
  readonly location: string | undefined;
  /** The body's length, if the head gives it. */
  readonly length: number | undefined;
}

/** Hears one reply, of either version of HTTP. Each call returns whether to read on. */
export interface ReplyListener {
  onHead(head: Head): boolean;
  onData(chunk: Buffer): boolean;
}

export interface Expectation {
  readonly status: HttpHandler['status'];
  readonly contains: Buffer | undefined;
}

/** Reads one reply as far as kubelet would, and judges it. */
export class HttpReply implements ReplyListener {
  readonly #attempt: Attempt;
  readonly #request: HttpRequest;
  readonly #expected: Expectation;
  #status: number | undefined;
  #redirect: HttpRequest | undefined;
  #body: BodyScan;

  constructor(attempt: Attempt, request: HttpRequest, expected: Expectation) {
    this.#attempt = attempt;
    this.#request = request;
    this.#expected = expected;
    this.#body = new BodyScan(expected.contains);
  }

  onHead({ status, location, length = 0 }: Head): boolean {
    this.#attempt.onReply?.(Buffer.from(`HTTP ${status}${location ? `, Location: ${location}` : ''}\n`));
    if (location && REDIRECTS.has(status) && !this.#isListed(status)) this.#redirect = this.#request.redirect(location);
    this.#status = status;
    this.#attempt.waitFor("the end of the reply's body");
    if (!this.#redirect) return status >= 200;
    this.#body = new BodyScan(undefined, REDIRECT_BODY_LIMIT);
    return length <= REDIRECT_BODY_LIMIT;
  }

  onData(chunk: Buffer): boolean {
    this.#attempt.onReply?.(chunk);
    this.#body.add(chunk);
    return !this.#body.full;
  }

  /** The next request, or the detail of a pass; else it throws. `interruption` is what ended the reading early. */
  conclude(interruption: Failure | undefined): HttpRequest | string {
    const status = this.#status;
    if (this.#redirect && interruption?.kind !== 'timeout') return this.#redirect;
    if (status === undefined || this.#redirect) throw interruption ?? new Error('the reply ended without a head');
    // A bad status is the cause, whatever then became of its body.
    const passes = this.#expected.status ? this.#isListed(status) : status >= 200 && status < 400;
    if (!passes) {
      const message = `HTTP status ${status}${this.#expected.status ? ' is not in expect.status' : ''}`;
      throw new Failure(message, status === REQUEST_TIMEOUT ? 'hung-up' : 'bad-answer');
    }
    if (interruption) throw interruption;
    if (!this.#body.found) throw new Failure('the first 10 KiB of the body lack the text of expect.contains');
    return `HTTP status ${status}`;
  }

  #isListed(status: number): boolean {
    return this.#expected.status?.some(([from, to]) => status >= from && status <= to) ?? false;
  }
}
