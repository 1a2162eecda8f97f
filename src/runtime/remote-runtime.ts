import type { Socket } from 'node:net';
import type { Clock, Timer } from '../util/clock.js';
import { JsonLineReader } from '../util/json-stream.js';
import { type Call, isCall, NotBegunError, type Result, type Runtime } from './runtime.js';

/** For the stopper to start on a busy node, and for its own calls to time out first. */
const CALL_TIMEOUT_MS = 40_000;
/** A stop follows the question of whose container it is, and should find the same stopper. */
const LINGER_MS = 1000;
/** Only the stopper knows that a dropped stop's hook has run, so it is kept this long for the next try. */
const AWAIT_RETRY_MS = 600_000;
const MAX_RESULT_BYTES = 64 * 1024;
/** Some thirty years. A pod may ask for more than a number in JSON can hold exactly. */
const MAX_GRACE_SECONDS = 1e9;

interface Session {
  readonly opening: Promise<Socket>;
  readonly waiters: Map<number, (result: Result) => void>;
  /** For each container whose stop was dropped, until when the stopper is kept. */
  readonly retriesDue: Map<string, number>;
  linger?: Timer;
}

/** The container runtime, through a stopper that runs only while there are calls for it. */
export class RemoteRuntime implements Runtime {
  readonly #startStopper: () => Promise<Socket>;
  readonly #clock: Clock;
  #session: Session | undefined;
  #lastId = 0;

  /** `startStopper` gives a connection to a new stopper, which ends when that is closed. */
  constructor(startStopper: () => Promise<Socket>, clock: Clock) {
    this.#startStopper = startStopper;
    this.#clock = clock;
  }

  async version(): Promise<string> {
    return (await this.#call({ id: ++this.#lastId, method: 'version' })) ?? '';
  }

  podOfRunning(containerId: string): Promise<string | undefined> {
    return this.#call({ id: ++this.#lastId, method: 'podOfRunning', containerId });
  }

  stop(containerId: string, podUid: string, seconds: number): Promise<string | undefined> {
    const graceSeconds = Math.min(Math.max(seconds, 0), MAX_GRACE_SECONDS);
    const call: Call = { id: ++this.#lastId, method: 'stop', containerId, podUid, graceSeconds };
    return this.#call(call, graceSeconds * 1000);
  }

  async #call(call: Call, extraMs = 0): Promise<string | undefined> {
    // The stopper would hang up at it, and drop every other pod's stop.
    if (!isCall(call)) throw new NotBegunError("the container's ID or its pod's UID is malformed");
    const session = (this.#session ??= this.#open());
    session.linger?.cancel();
    const answered = new Promise<Result>((resolve) => session.waiters.set(call.id, resolve));
    const timer = this.#clock.after(CALL_TIMEOUT_MS + extraMs, () => this.#giveUp(session, call));
    session.opening.then((socket) => socket.write(`${JSON.stringify(call)}\n`)).catch(() => undefined);

    const { value, error, notBegun } = await answered;
    timer.cancel();
    session.waiters.delete(call.id);
    if (call.method === 'stop' && !notBegun) {
      if (error === undefined) session.retriesDue.delete(call.containerId);
      else session.retriesDue.set(call.containerId, this.#clock.now() + AWAIT_RETRY_MS);
    }
    if (session.waiters.size === 0 && session === this.#session) this.#linger(session);
    if (error !== undefined) throw notBegun ? new NotBegunError(error) : new Error(error);
    return value;
  }

  #linger(session: Session): void {
    const now = this.#clock.now();
    const ms = Math.max(now + LINGER_MS, ...session.retriesDue.values()) - now;
    session.linger = this.#clock.after(ms, () => this.#close(session, 'idle'));
  }

  /** One late call fails alone. The stopper is taken for stuck only if it cannot answer the simplest one either. */
  #giveUp(session: Session, { id, method }: Call): void {
    const error = 'the stopper did not answer';
    if (method === 'version') {
      this.#close(session, error);
      return;
    }
    session.waiters.get(id)?.({ id, error });
    if (session.waiters.size > 1) this.version().catch(() => undefined);
  }

  #open(): Session {
    const session: Session = { opening: this.#startStopper(), waiters: new Map(), retriesDue: new Map() };
    const reader = new JsonLineReader({
      maxBytes: MAX_RESULT_BYTES,
      onValue: (result) => session.waiters.get((result as Result).id)?.(result as Result),
      onTooLarge: () => undefined,
    });
    const read = async (): Promise<void> => {
      for await (const chunk of await session.opening) reader.write(chunk as Buffer);
    };
    read().then(
      () => this.#close(session, "the stopper ended: see the launcher's log"),
      (error: unknown) => this.#close(session, (error as Error).message),
    );
    return session;
  }

  /** Fails the calls that wait. */
  #close(session: Session, error: string): void {
    if (this.#session === session) this.#session = undefined;
    session.linger?.cancel();
    session.opening.then((socket) => socket.destroy()).catch(() => undefined);
    for (const [id, settle] of session.waiters) settle({ id, error });
  }
}
