import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { tool } from '../support/cluster/tools/index.js';
import { makeKeys } from '../support/probes/keys.js';
import { REPO, run } from '../support/run.js';
import type { Order, Result } from './corners.js';
import { excessIn } from './growth.js';

/** The CommonJS libraries in the bundle need it. */
const REQUIRE = "const require = process.getBuiltinModule('module').createRequire(import.meta.url);";

/** Runs `count` seeds in a process of its own on the image's Node.js, and throws if that process dies. */
export async function corners(count: number, firstSeed: number, podBytes: Order['podBytes']): Promise<Result[]> {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-corners-'));
  try {
    // The agent imports some parts when it first needs them, and the fake clock would not wait for a loader.
    const [entryPoints, outfile] = [[join(REPO, 'test/corners/corners.ts')], join(folder, 'corners.mjs')];
    await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', banner: { js: REQUIRE } });
    const order: Order = { count, firstSeed, podBytes, keys: await makeKeys('ec') };
    // With one thread, the process's CPU time is the job's own.
    const command = [await tool('node24'), '--expose-gc', '--single-threaded', outfile];
    return JSON.parse((await run(command, { input: JSON.stringify(order) })).stdout) as Result[];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Each cost that grew faster than its pod. */
export function faultsIn(results: readonly Result[]): string[] {
  return results.flatMap((result) =>
    excessIn(result).map((excess) => `${result.driver}, seed ${result.seed} (${result.shape}): ${excess}`),
  );
}
