// How a probe that may not log in ends its connection. Hanging up will not do, since a server blocks a host for that.
// So it is refused as a user that does not exist.
import { Paused } from '../../../net/failure.js';
import type { Account } from '../account.js';
import type { Greeting } from './wire.js';

/** The names are few and always the same, because MySQL 9 keeps some 350 KB of statistics for each that it sees. */
const NAMES = 16;
/** Just under the least delay that connection control can be set to. */
const DELAYED_MS = 900;
/** A server that is only busy is slow to greet as well. */
const LOGIN_TO_GREETING = 4;
const DELAYS_IN_A_ROW = 3;
const MIN_PAUSE_MS = 10 * 60_000;
/** Each refusal is held a second longer than the last. A pause that outgrows that keeps them from piling up. */
const PAUSE_MS_FOR_EACH_DELAY = 20_000;

/** One refusal, as it went. */
export interface Visit {
  readonly greeting: Greeting;
  /** What the server asked for. Undefined if the time ran out. */
  readonly method: string | undefined;
  readonly greetingMs: number;
  readonly loginMs: number;
}

export class Stranger {
  /** Zero is the empty name, the only one that a server can be set to exempt from connection control. */
  #number = 0;
  #keepsEmptyName = false;
  #delays = 0;
  #pausedUntil = -Infinity;

  accountFor({ isMariadb }: Greeting): Account {
    const numbered = this.#number === 0 ? '' : `nsprobe-${this.#number}`;
    // MariaDB logs each refusal, so there the name says who it was.
    return { user: isMariadb ? 'nsprobe' : numbered, password: Buffer.alloc(0) };
  }

  /**
   * Connection control holds each failed connection a second longer than the last, even after its client has gone, so
   * they would soon take all that the server has. Nothing but a good login avoids that: not even a bare connect.
   */
  failIfPaused(now: number): void {
    if (now >= this.#pausedUntil) return;
    throw new Paused(
      `MySQL holds failed logins back, as connection control does, so it is tried every ${MIN_PAUSE_MS / 60_000} minutes at most: ` +
        "set mysql.passwordFile to a password that it accepts, or turn on the server's exempt_unknown_users",
      () => (this.#pausedUntil = -Infinity),
    );
  }

  /** Returns whether the server seems to have delayed the refusal on purpose. */
  learn({ greeting, method, greetingMs, loginMs }: Visit, now: number): boolean {
    if (greeting.isMariadb) return false;
    const isDelayed = (method === undefined || loginMs >= DELAYED_MS) && loginMs > LOGIN_TO_GREETING * greetingMs;
    // MySQL gives each unknown name a method at random, and logs a warning at each login by a deprecated one.
    const isLogged = method !== undefined && method !== greeting.method;
    this.#keepsEmptyName ||= isDelayed && this.#delays > 0;
    if (this.#keepsEmptyName) this.#number = 0;
    else if (isLogged) this.#number = Math.min(this.#number + 1, NAMES);
    this.#delays = isDelayed ? this.#delays + 1 : 0;
    if (this.#delays >= DELAYS_IN_A_ROW)
      this.#pausedUntil = now + Math.max(MIN_PAUSE_MS, this.#delays * PAUSE_MS_FOR_EACH_DELAY);
    return isDelayed;
  }
}
