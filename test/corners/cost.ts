// What a job costs this process, which must run with --expose-gc.
import { GCProfiler, getHeapStatistics } from 'node:v8';
import type { Job } from './drivers.js';

export interface Cost {
  readonly cpuMs: number;
  /** All that it allocated, freed or not. This bounds its peak, and a busy machine does not change it. */
  readonly allocatedKiB: number;
  /** What it still holds when it has run. */
  readonly keptKiB: number;
}

export interface Measured extends Cost {
  readonly inputKiB: number;
  readonly done: number;
}

function usedBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

export async function measure(job: Job): Promise<Measured> {
  gc!();
  const [profiler, bytesBefore] = [new GCProfiler(), usedBytes()];
  profiler.start();
  const cpuBefore = process.cpuUsage();
  const done = await job.run();
  const { user, system } = process.cpuUsage(cpuBefore);
  const grownBytes = usedBytes() - bytesBefore;
  const freedBytes = profiler
    .stop()
    .statistics.map(
      ({ beforeGC, afterGC }) => beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize,
    )
    .reduce((sum, bytes) => sum + bytes, 0);
  if (job.end) gc!();
  const keptBytes = job.end ? usedBytes() - bytesBefore : 0;
  await job.end?.();
  return {
    done,
    inputKiB: job.inputBytes / 1024,
    cpuMs: (user + system) / 1000,
    allocatedKiB: (grownBytes + freedBytes) / 1024,
    keptKiB: keptBytes / 1024,
  };
}
