// What a job costs this process, which must run with --expose-gc.
import { GCProfiler, getHeapStatistics } from 'node:v8';
import type { Job } from './drivers.js';

export interface Cost {
  readonly cpuMs: number;
  /** All that it allocated, freed or not. This bounds its peak, and a busy machine does not change it. */
  readonly allocatedKiB: number;
  /** What it holds for the pod when it has run, which is what removing the pod frees. */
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

async function keptBy(job: Job): Promise<number> {
  if (!job.removePod) return 0;
  const withPod = liveBytes();
  await job.removePod();
  return Math.max(withPod - liveBytes(), 0);
}

function liveBytes(): number {
  gc!();
  return usedBytes();
}

export async function measure(job: Job): Promise<Measured> {
  const [profiler, bytesBefore] = [new GCProfiler(), liveBytes()];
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
  const keptBytes = await keptBy(job);
  await job.end?.();
  return {
    done,
    inputKiB: job.inputBytes / 1024,
    cpuMs: (user + system) / 1000,
    allocatedKiB: (grownBytes + freedBytes) / 1024,
    keptKiB: keptBytes / 1024,
  };
}
