import { tool } from '../support/cluster/tools/index.js';
import { REPO, run } from '../support/run.js';
import type { Footprint, Report } from './fuzz.js';

/** How much each may grow after the warm-up. */
const ALLOWED: Footprint = { descriptors: 0, heapMiB: 2, residentMiB: 32 };

/** Runs the fuzzer in a process of its own on the image's Node.js, and throws if that process dies. */
export async function fuzz(count: number, seed: number): Promise<Report> {
  const node = [await tool('node24'), '--expose-gc', '--max-semi-space-size=2', '--import=tsx'];
  const { stdout } = await run([...node, 'test/fuzz/fuzz.ts', String(count), String(seed)], { cwd: REPO });
  return JSON.parse(stdout) as Report;
}

export function leaksIn({ warm, end }: Report): string[] {
  return (Object.keys(ALLOWED) as (keyof Footprint)[])
    .filter((key) => end[key] > warm[key] + ALLOWED[key])
    .map((key) => `${key} grew from ${warm[key]} to ${end[key]}`);
}
