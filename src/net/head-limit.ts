import { Failure } from './failure.js';

/** For a reply's head over either version of HTTP, with the interim replies before it. */
export const HEAD_LIMIT = 256 * 1024;

export const headTooLong = (): Failure => new Failure("the reply's head is over 256 KiB");
