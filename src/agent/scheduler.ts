/** Wake-ups cost more than attempts do, so all that is due within one step of this grid shares one. */
export const GRID_MS = 100;
/** A tick up to this late is ordinary. */
const ORDINARY_DELAY_MS = 20;
export const STALL_MS = 1000;

export type Task = () => void;

/** The node's one probe timer. How late it ticks also tells how long the agent was held up. */
export class Scheduler {
  readonly #slots = new Map<number, Set<Task>>();
  readonly #slotOf = new Map<Task, number>();
  #nextSlot = Math.ceil(performance.now() / GRID_MS);
  #lostMs = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly onStall: (ms: number) => void) {
    this.#arm();
  }

  /** Runs the task at the first tick from `at`, on performance.now(), in place of any earlier plan for it. */
  schedule(task: Task, at: number): void {
    this.cancel(task);
    // The thousandth keeps rounding errors in a sum of periods from costing a whole step.
    const slot = Math.max(Math.ceil(at / GRID_MS - 0.001), this.#nextSlot);
    this.#slotOf.set(task, slot);
    if (!this.#slots.get(slot)?.add(task)) this.#slots.set(slot, new Set([task]));
  }

  cancel(task: Task): void {
    const slot = this.#slotOf.get(task);
    if (slot === undefined) return;
    this.#slotOf.delete(task);
    const tasks = this.#slots.get(slot);
    if (tasks?.delete(task) && tasks.size === 0) this.#slots.delete(slot);
  }

  /** The time lost to stalls so far, counting one that has only just ended. */
  lostMs(now: number): number {
    const lateMs = now - this.#nextSlot * GRID_MS;
    return this.#lostMs + (lateMs > ORDINARY_DELAY_MS ? lateMs : 0);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #arm(): void {
    // Node.js's timers can fire up to a millisecond early by this clock.
    this.#timer = setTimeout(this.#tick, Math.max(Math.ceil(this.#nextSlot * GRID_MS - performance.now()), 0) + 1);
  }

  readonly #tick = (): void => {
    const now = performance.now();
    const first = this.#nextSlot;
    if (now - first * GRID_MS > STALL_MS) this.onStall(now - first * GRID_MS);
    this.#lostMs = this.lostMs(now);
    const last = Math.max(Math.floor(now / GRID_MS), first);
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
