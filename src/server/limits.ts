/** How much of something one client address may have, and how much all of them together. */
export interface Share {
  readonly perSource: number;
  readonly total: number;
}

export interface ServerLimits {
  /** For a TLS handshake, for a whole request to arrive, and for its answer to leave. */
  readonly requestMs: number;
  /** For which a connection may stay open between requests. */
  readonly idleMs: number;
  readonly connections: Share;
  /** Milliseconds of CPU time a second. */
  readonly cpuMs: Share;
}

const KIB = 1024;
const MIB = 1024 * KIB;

export const MAX_HEAD_BYTES = 8 * KIB;
/** An ordinary pod fits, and so does the answer to it. */
export const SMALL_MESSAGE_BYTES = 64 * KIB;
export const SMALL_BODY_SHARE: Share = { perSource: 4 * MIB, total: 8 * MIB };
export const LARGE_ANSWER_SHARE: Share = { perSource: 8 * MIB, total: 16 * MIB };
