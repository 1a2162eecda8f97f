import type { HelperChannel, OpenChannel } from '../launcher/helper-channel.js';
import { ANSWER_TIMEOUT_MS } from '../launcher/orders.js';
import type { PodStream, PodTransport, StreamListener, StreamRequest } from '../net/pod-transport.js';
import { AgentError } from '../util/agent-error.js';
import { systemClock, type Timer } from '../util/clock.js';
import {
  BrokenProtocol,
  costOf,
  encodeFrames,
  type Frame,
  FrameReader,
  FROM_HELPER,
  MIN_DATA_COST,
  RECEIVE_WINDOW,
  TO_HELPER,
} from './frames.js';
import { startError } from './helper-errors.js';
import { HelperStream, type StreamHost } from './helper-stream.js';

/** The helper times its streams out itself. An answer that is this much later means that it is stuck, not starved. */
const ANSWER_GRACE_MS = 5000;
/** More than the windows of the 64 streams that a helper can have. */
const MAX_IN_FLIGHT_BYTES = 4 * 2 ** 20;
/** Besides DATA, a helper answers a frame with at most: CONNECTED, TAKEN, QUEUE, TIMED_OUT and END. */
const ANSWERS_COST = 6 * MIN_DATA_COST;
const MAX_STREAM_ID = 0x3fffffff;

export interface HelperListener {
  /** The helper died, or was found stuck or broken and killed. Not called after stop(). */
  onLost?(error: AgentError): void;
}

let running = 0;

export function helperCount(): number {
  return running;
}

/**
 * One helper process, in one network namespace for life. It is not trusted: whatever it says costs the agent no more
 * than the agent asked for, and ends at worst this helper and its streams.
 */
export class Helper implements PodTransport, StreamHost {
  /** Those with frames to write. Each gets one write a turn, after the turn's attempts have all begun. */
  static #unflushed: Helper[] = [];

  readonly #reader = new FrameReader((frame) => this.#receive(frame));
  /** Few at a time. A Map that is emptied again and again leaves garbage that only a full collection frees. */
  readonly #streams: HelperStream[] = [];
  #channel: HelperChannel | undefined;
  #starting: { resolve(): void; reject(error: AgentError): void } | undefined;
  #queued: Frame<Uint8Array>[] = [];
  /** What it may still send, for streams that have been closed too. */
  #allowance = MIN_DATA_COST;
  #pid = 0;
  #lastId = 0;
  #watchdog: Timer | undefined;
  #watchdogAt = Infinity;
  #ended: AgentError | undefined;
  #listener: HelperListener = {};

  /** Rejects with an AgentError. */
  static async start(openChannel: OpenChannel, listener: HelperListener = {}): Promise<Helper> {
    const helper = new Helper();
    helper.#channel = await openChannel({
      onBytes: (bytes, start, end) => helper.#onBytes(bytes, start, end),
      onClose: (whyNotStarted) => {
        running--;
        helper.#end(whyNotStarted ?? new AgentError('helper_exited', 'the helper ended, or its launcher did'));
      },
    });
    running++;
    helper.#watchAt(performance.now() + ANSWER_TIMEOUT_MS);
    await new Promise<void>((resolve, reject) => (helper.#starting = { resolve, reject }));
    helper.#listener = listener;
    return helper;
  }

  get pid(): number {
    return this.#pid;
  }

  get alive(): boolean {
    return this.#ended === undefined;
  }

  open(request: StreamRequest, listener: StreamListener): PodStream {
    this.#lastId = (this.#lastId % MAX_STREAM_ID) + 1;
    const stream = new HelperStream(this.#lastId, this, request, listener);
    const ended = this.#ended;
    if (ended) {
      queueMicrotask(() => stream.fail(ended));
    } else {
      this.#streams.push(stream);
      stream.open();
    }
    return stream;
  }

  send(frame: Frame<Uint8Array>): void {
    if (this.#ended) return;
    const credit = frame.type === TO_HELPER.open ? RECEIVE_WINDOW : frame.type === TO_HELPER.credit ? frame.first : 0;
    this.#allowance = Math.min(this.#allowance + credit + ANSWERS_COST, MAX_IN_FLIGHT_BYTES);
    if (this.#queued.push(frame) > 1) return;
    if (Helper.#unflushed.push(this) === 1) setImmediate(Helper.#flushAll);
  }

  forget(stream: HelperStream): void {
    const index = this.#streams.indexOf(stream);
    if (index >= 0) this.#streams.splice(index, 1);
  }

  stop(): void {
    this.#listener = {};
    this.#end(new AgentError('helper_exited', 'the helper was stopped'));
  }

  static readonly #flushAll = (): void => {
    const helpers = Helper.#unflushed;
    Helper.#unflushed = [];
    for (const helper of helpers) helper.#flush();
  };

  #streamOf(id: number): HelperStream | undefined {
    return this.#streams.find((stream) => stream.id === id);
  }

  #flush(): void {
    const frames = this.#queued;
    const output = this.#channel?.output;
    this.#queued = [];
    if (this.#ended || !output) return;
    output.write(encodeFrames(frames));
    const now = performance.now();
    for (const { stream: id } of frames) {
      const stream = this.#streamOf(id);
      if (!stream) continue;
      stream.sentAt = now;
      this.#watchAt(answerDueAt(stream));
    }
    if (output.writableLength > MAX_IN_FLIGHT_BYTES) this.#giveUp();
  }

  #onBytes(bytes: Buffer, start: number, end: number): void {
    if (this.#ended) return;
    try {
      this.#reader.push(bytes, start, end);
    } catch (error) {
      if (!(error instanceof BrokenProtocol)) throw error;
      this.#end(new AgentError('helper_exited', `the helper broke its protocol, and was ended: ${error.message}`));
    }
  }

  #receive(frame: Frame): void {
    this.#allowance -= costOf(frame);
    if (this.#allowance < 0) throw new BrokenProtocol('it sent more than it was asked for');
    const starting = this.#starting;
    if (!starting) {
      this.#streamOf(frame.stream)?.receive(frame);
    } else if (frame.type === FROM_HELPER.started) {
      this.#pid = frame.second;
      this.#starting = undefined;
      starting.resolve();
    } else if (frame.type === FROM_HELPER.failed) {
      this.#end(startError(frame));
    } else {
      throw new BrokenProtocol('it did not say that it had started');
    }
  }

  /** One timer serves all streams, and a stream that is answered in time never touches it. */
  #watchAt(at: number): void {
    if (at >= this.#watchdogAt) return;
    this.#watchdog?.cancel();
    this.#watchdogAt = at;
    // After a stall, timers run before the channel is read: the answer may be waiting there.
    this.#watchdog = systemClock.after(at - performance.now(), () => setImmediate(() => this.#lookForSilence(at)));
  }

  #lookForSilence(dueBy: number): void {
    if (this.#ended) return;
    this.#watchdogAt = Infinity;
    const earliest = Math.min(...this.#streams.map(answerDueAt));
    if (this.#starting || earliest <= dueBy) this.#giveUp();
    else this.#watchAt(earliest);
  }

  #giveUp(): void {
    const why = this.#starting ? 'no helper started in time: the launcher may be frozen' : 'the helper is frozen';
    this.#end(new AgentError('helper_unresponsive', why));
  }

  #end(error: AgentError): void {
    if (this.#ended) return;
    this.#ended = error;
    this.#watchdog?.cancel();
    this.#channel?.kill();
    this.#starting?.reject(error);
    for (const stream of [...this.#streams]) stream.fail(error);
    this.#listener.onLost?.(error);
  }
}

function answerDueAt({ sentAt, timeoutMs }: HelperStream): number {
  return sentAt + timeoutMs + ANSWER_GRACE_MS;
}
