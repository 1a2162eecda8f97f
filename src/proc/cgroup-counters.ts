// What a cgroup's files say, in the same terms for both versions. Whatever cannot be read is undefined.
import { join } from 'node:path';
import type { CgroupFolder } from './cgroup-tree.js';
import { readStart } from './process.js';

const MAX_COUNTERS_BYTES = 8 * 1024;
/** Some 4,000 threads. */
const MAX_THREAD_LIST_BYTES = 32 * 1024;
/** Cgroup v1 has no word for "no limit", and gives a number near 2^63. */
const NO_MEMORY_LIMIT = 2 ** 60;

/** Of a cgroup that has a CPU limit. The counts are totals. */
export interface CpuCounters {
  readonly limitCores: number;
  readonly periodMs: number;
  readonly periods: number;
  readonly throttledPeriods: number;
  readonly throttledMs: number;
}

/** Of a cgroup that has a memory limit. The counts are totals. */
export interface MemoryCounters {
  readonly limitBytes: number;
  readonly usedBytes: number;
  /** How often a thread had to wait for a page to be read. */
  readonly majorFaults: number;
  /** Pages that were read again after being dropped. Where the kernel does not count those, the major faults. */
  readonly refaults: number;
  /** Zero on cgroup v1, and where the kernel keeps no pressure figures. */
  readonly stalledMs: number;
}

export async function cpuCountersOf(path: string, isV2: boolean): Promise<CpuCounters | undefined> {
  const limitFiles = isV2 ? ['cpu.max'] : ['cpu.cfs_quota_us', 'cpu.cfs_period_us'];
  const [stat = '', ...limit] = await readAll(path, ['cpu.stat', ...limitFiles]);
  const [quotaUs = NaN, periodUs = NaN] = limit.join(' ').trim().split(/\s+/).map(Number);
  const counters = {
    limitCores: quotaUs / periodUs,
    periodMs: periodUs / 1000,
    periods: valueIn(stat, 'nr_periods'),
    throttledPeriods: valueIn(stat, 'nr_throttled'),
    throttledMs: isV2 ? valueIn(stat, 'throttled_usec') / 1000 : valueIn(stat, 'throttled_time') / 1e6,
  };
  return quotaUs > 0 && Object.values(counters).every(Number.isFinite) ? counters : undefined;
}

export async function memoryCountersOf({ path, isV2 }: CgroupFolder): Promise<MemoryCounters | undefined> {
  const sizeFiles = isV2 ? ['memory.max', 'memory.current'] : ['memory.limit_in_bytes', 'memory.usage_in_bytes'];
  const [limit, used, stat = '', pressure = ''] = await readAll(path, [...sizeFiles, 'memory.stat', 'memory.pressure']);
  const prefix = isV2 ? '' : 'total_';
  const refaults =
    valueIn(stat, `${prefix}workingset_refault_file`) + valueIn(stat, `${prefix}workingset_refault_anon`);
  const counters = {
    limitBytes: Number(limit),
    usedBytes: Number(used),
    majorFaults: valueIn(stat, `${prefix}pgmajfault`),
    stalledMs: Number(/^some .* total=(\d+)$/m.exec(pressure)?.[1] ?? 0) / 1000,
  };
  const hasLimit = counters.limitBytes > 0 && counters.limitBytes < NO_MEMORY_LIMIT;
  if (!hasLimit || !Object.values(counters).every(Number.isFinite)) return undefined;
  return { ...counters, refaults: Number.isNaN(refaults) ? counters.majorFaults : refaults };
}

export async function isFrozen({ path, isV2 }: CgroupFolder): Promise<boolean> {
  const [state = ''] = await readAll(path, [isV2 ? 'cgroup.events' : 'freezer.state']);
  return /^(frozen 1|FROZEN)$/m.test(state);
}

/** Roughly the oldest first. */
export async function threadIdsOf({ path, isV2 }: CgroupFolder): Promise<number[]> {
  const [list = ''] = await readAll(path, [isV2 ? 'cgroup.threads' : 'tasks'], MAX_THREAD_LIST_BYTES);
  // The last piece is empty, or a number that was cut short.
  return list.split('\n').slice(0, -1).map(Number);
}

/** A file that cannot be read is empty. */
function readAll(folder: string, names: readonly string[], maxBytes = MAX_COUNTERS_BYTES): Promise<string[]> {
  return Promise.all(names.map((name) => readStart(join(folder, name), maxBytes).catch(() => '')));
}

function valueIn(table: string, key: string): number {
  return Number(new RegExp(`^${key} (\\d+)$`, 'm').exec(table)?.[1]);
}
