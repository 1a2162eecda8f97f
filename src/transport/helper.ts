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
  NO_PAYLOAD,
  RECEIVE_WINDOW,
  SEND_WINDOW,
  TO_HELPER,
} from './frames.js';
import { startError } from './helper-errors.js';
import { HelperStream, type StreamHost } from './helper-stream.js';
import { IN_PROC, type SecondLook } from './second-look.js';

/** The helper times its streams out itself. An answer that is this much later means that it is stuck, not starved. */
const ANSWER_GRACE_MS = 5000;
/** More than the windows of the 64 streams that a helper can have. */
const MAX_IN_FLIGHT_BYTES = 4 * 2 ** 20;
/** Besides DATA, a helper answers a frame with at most: CONNECTED, TAKEN, QUEUE, TIMED_OUT and END. */
const ANSWERS_COST = 6 * MIN_DATA_COST;
const MAX_STREAM_ID = 0x3fffffff;
/** Frames for this many closed streams may still wait to be written. More means that the helper answers without reading. */
const SPARE_SEND_WINDOWS = 16;
/** What a read of the channel, and a frame in it, cost the agent. */
const CPU_MS = { read: 0.02, frame: 0.002 };
/** A file is read on a stream that has no address. */
const NOWHERE = { endpoint: { address: '', port: 0 }, purpose: 'exchange' } as const;

export interface HelperListener {
  /** The helper died, or was found stuck or broken and killed. Not called after stop(). */
  onLost?(error: AgentError): void;
  /** What its frames cost the agent, whether or not an attempt wanted them. */
  onCpu?(ms: number): void;
}

export interface HelperOptions {
  readonly startTimeoutMs: number;
  readonly secondLook: SecondLook;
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

  readonly secondLook: SecondLook;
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

  private constructor(secondLook: SecondLook) {
    this.secondLook = secondLook;
  }

  /** Rejects with an AgentError. */
  static async start(
    openChannel: OpenChannel,
    listener: HelperListener = {},
    { startTimeoutMs, secondLook }: HelperOptions = { startTimeoutMs: ANSWER_TIMEOUT_MS, secondLook: IN_PROC },
  ): Promise<Helper> {
    const helper = new Helper(secondLook);
    helper.#channel = await openChannel({
      onBytes: (bytes, start, end) => helper.#onBytes(bytes, start, end),
      onClose: (whyNotStarted) => {
        running--;
        helper.#end(whyNotStarted ?? new AgentError('helper_exited', 'the helper ended, or its launcher did'));
      },
    });
    running++;
    helper.#watchAt(performance.now() + startTimeoutMs);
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
    const stream = this.#newStream(request, listener);
    stream.open();
    return stream;
  }

  /** Only a relay can. `what` is one of READABLE. */
  openFile(
    { what, path, timeoutMs }: { what: number; path: string; timeoutMs: number },
    listener: StreamListener,
  ): PodStream {
    const stream = this.#newStream({ ...NOWHERE, timeoutMs }, listener);
    stream.openFile(what, path);
    return stream;
  }

  /** A relay ends itself unless it gets these. */
  beat(): void {
    this.send({ type: TO_HELPER.beat, detail: 0, stream: MAX_STREAM_ID + 1, first: 0, second: 0, payload: NO_PAYLOAD });
  }

  send(frame: Frame<Uint8Array>): void {
    if (this.#ended) return;
    const opens = frame.type === TO_HELPER.open || frame.type === TO_HELPER.read;
    const credit = opens ? RECEIVE_WINDOW : frame.type === TO_HELPER.credit ? frame.first : 0;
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

  #newStream(request: StreamRequest, listener: StreamListener): HelperStream {
    this.#lastId = (this.#lastId % MAX_STREAM_ID) + 1;
    const stream = new HelperStream(this.#lastId, this, request, listener);
    const ended = this.#ended;
    if (ended) queueMicrotask(() => stream.fail(ended));
    else this.#streams.push(stream);
    return stream;
  }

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
    if (output.writableLength > (this.#streams.length + SPARE_SEND_WINDOWS) * SEND_WINDOW) this.#giveUp();
  }

  #onBytes(bytes: Buffer, start: number, end: number): void {
    if (this.#ended) return;
    const allowanceBefore = this.#allowance;
    this.#listener.onCpu?.(CPU_MS.read);
    try {
      this.#reader.push(bytes, start, end);
      // Otherwise a frame could be dripped, and wake the agent for each of its bytes.
      if (this.#allowance === allowanceBefore && !this.#starting) this.#spend(MIN_DATA_COST);
    } catch (error) {
      if (!(error instanceof BrokenProtocol)) throw error;
      this.#end(new AgentError('helper_exited', `the helper broke its protocol, and was ended: ${error.message}`));
    }
  }

  #spend(cost: number): void {
    this.#allowance -= cost;
    if (this.#allowance < 0) throw new BrokenProtocol('it sent more than it was asked for');
  }

  #receive(frame: Frame): void {
    this.#spend(costOf(frame));
    this.#listener.onCpu?.(CPU_MS.frame);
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
