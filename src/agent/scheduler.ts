import type { Clock, Timer } from '../clock.js';
import type { StallMeter } from './stall-meter.js';
import { GRID_MS } from './state/cadence.js';

export type Task = () => void;

/** The node's one probe timer. It ticks on the grid whether or not anything is due, so that stalls show. */
export class Scheduler {
  readonly #clock: Clock;
  readonly #stalls: StallMeter;
  readonly #slots = new Map<number, Set<Task>>();
  readonly #slotOf = new Map<Task, number>();
  #nextSlot: number;
  #timer: Timer | undefined;

  constructor(clock: Clock, stalls: StallMeter) {
    this.#clock = clock;
    this.#stalls = stalls;
    this.#nextSlot = Math.ceil(clock.now() / GRID_MS);
    this.#arm();
  }

  /** Runs the task at the first tick from the monotonic time `at`, in place of any earlier plan for it. */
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
    this.#slotOf.delete(task);
    const tasks = this.#slots.get(slot);
    tasks?.delete(task);
    if (tasks?.size === 0) this.#slots.delete(slot);
  }

  stop(): void {
    this.#timer?.cancel();
  }

  #arm(): void {
    const dueAt = this.#nextSlot * GRID_MS;
    this.#stalls.tick(dueAt);
    // Node.js's timers can fire up to a millisecond early by this clock.
    this.#timer = this.#clock.after(Math.max(dueAt - this.#clock.now(), 0) + 1, this.#tick);
  }

  readonly #tick = (): void => {
    const first = this.#nextSlot;
    const last = Math.max(Math.floor(this.#clock.now() / GRID_MS), first);
    this.#nextSlot = last + 1;
    this.#arm();
    for (let slot = first; slot <= last; slot++) {
      for (const task of this.#slots.get(slot) ?? []) {
        this.cancel(task);
        task();
      }
    }
  };
}
