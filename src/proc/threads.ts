// What the scheduler knows of a thread. Any user may read it.
import { readStart, statFieldsIn } from './process.js';

const MAX_FILE_BYTES = 1024;
const MS_PER_TICK = 10;
/** The scheduling policy of work that is to run only when nothing else wants to. */
const SCHED_IDLE = '5';
const LOWEST_NICE = 19;

export interface Thread {
  readonly id: number;
  /** The parent of its process. */
  readonly parentPid: number;
  /** As `ps` shows it: R runnable, S asleep, D in uninterruptible sleep, T or t stopped. */
  readonly state: string;
  /** The higher, the more it has asked to give way to others. */
  readonly nice: number;
  /** Since boot. */
  readonly startedAtMs: number;
  /** Its time on a CPU, in all. */
  readonly ranMs: number;
  /** Its time in a queue for one. The kernel adds a wait only when that ends. */
  readonly waitedMs: number;
}

/** Undefined if it has gone, or cannot be read. */
export async function threadOf(id: number): Promise<Thread | undefined> {
  // Outside `task`, the kernel would add up all of the process's threads.
  const read = (name: string): Promise<string> =>
    readStart(`/proc/${id}/task/${id}/${name}`, MAX_FILE_BYTES).catch(() => '');
  const fields = statFieldsIn(await read('stat'));
  const [ranNs, waitedNs] = (await read('schedstat')).split(' ');
  if (!fields[0] || waitedNs === undefined) return undefined;
  return {
    id,
    parentPid: Number(fields[1]),
    state: fields[0],
    nice: fields[38] === SCHED_IDLE ? LOWEST_NICE + 1 : Number(fields[16]),
    startedAtMs: Number(fields[19]) * MS_PER_TICK,
    ranMs: Number(ranNs) / 1e6,
    waitedMs: Number(waitedNs) / 1e6,
  };
}
