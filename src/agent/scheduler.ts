import type { Clock, Timer } from '../util/clock.js';
import type { StallMeter } from './stall-meter.js';
import { GRID_MS } from './state/cadence.js';

export type Task = () => void;

/** Attempts that begin together are all in memory together, which is what makes garbage collection costly. */
const TASKS_AT_ONCE = 16;

/** The node's one probe timer. It ticks on the grid whether or not anything is due, so that stalls show. */
export class Scheduler {
  readonly #clock: Clock;
  readonly #stalls: StallMeter;
  readonly #slots = new Map<number, Set<Task>>();
  /** A task keeps its entry while it has no slot: deleting one at each attempt would leave long-lived garbage. */
  readonly #slotOf = new WeakMap<Task, number | undefined>();
  /** The slots from this one up to `#nextSlot` have fallen due, and may still hold tasks. */
  #oldestSlot = 0;
  #nextSlot = 0;
  #timer: Timer | undefined;
  #nextFew: Timer | undefined;

  constructor(clock: Clock, stalls: StallMeter) {
    this.#clock = clock;
    this.#stalls = stalls;
  }

  /** Comes before any call to `schedule`. */
  start(): void {
    this.#oldestSlot = this.#nextSlot = Math.ceil(this.#clock.now() / GRID_MS);
    this.#arm();
  }

  /** Runs the task in the first tick from the monotonic time `at`, in place of any earlier plan for it. */
  schedule(task: Task, at: number): void {
    // The thousandth keeps rounding errors in a sum of periods from costing a whole step.
    const slot = Math.max(Math.ceil(at / GRID_MS - 0.001), this.#nextSlot);
    if (slot === this.#slotOf.get(task)) return;
    this.cancel(task);
    if (slot === Infinity) return;
    this.#slotOf.set(task, slot);
    const tasks = this.#slots.get(slot) ?? new Set();
    this.#slots.set(slot, tasks.add(task));
  }

  cancel(task: Task): void {
    const slot = this.#slotOf.get(task);
    if (slot === undefined) return;
    this.#slotOf.set(task, undefined);
    const tasks = this.#slots.get(slot);
    tasks?.delete(task);
    if (tasks?.size === 0) this.#slots.delete(slot);
  }

  stop(): void {
    this.#timer?.cancel();
    this.#nextFew?.cancel();
  }

  #arm(): void {
    const dueAt = this.#nextSlot * GRID_MS;
    this.#stalls.tick(dueAt);
    // Node.js's timers can fire up to a millisecond early by this clock.
    this.#timer = this.#clock.after(Math.max(dueAt - this.#clock.now(), 0) + 1, this.#tick);
  }

  readonly #tick = (): void => {
    this.#nextSlot = Math.max(Math.floor(this.#clock.now() / GRID_MS), this.#nextSlot) + 1;
    this.#arm();
    this.#runFew();
  };

  /** A task waits for its turn until the next tick at most, so a busy agent still begins every attempt. */
  readonly #runFew = (): void => {
    this.#nextFew?.cancel();
    let room = TASKS_AT_ONCE;
    for (; this.#oldestSlot < this.#nextSlot; this.#oldestSlot++) {
      const mayWait = this.#clock.now() < (this.#oldestSlot + 1) * GRID_MS;
      for (const task of this.#slots.get(this.#oldestSlot) ?? []) {
        if (room-- <= 0 && mayWait) {
          this.#nextFew = this.#clock.after(0, this.#runFew);
          return;
        }
        this.cancel(task);
        task();
      }
    }
  };
}
