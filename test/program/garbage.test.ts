import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { tool } from '../support/cluster/tools/index.js';
import { REPO, run } from '../support/run.js';

/** Lets go of an old object, and then keeps buffers until that is collected or there are 24 MiB, too few for V8 to act. */
const scriptFor = (memoryLimitMiB: number) => `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { limitGarbage } from './src/agent/shares/garbage.js';
  import { collectGarbage } from './src/util/collect-garbage.js';
  globalThis.old = {};
  const garbage = new WeakRef(globalThis.old);
  collectGarbage();
  collectGarbage();
  delete globalThis.old;
  limitGarbage(${memoryLimitMiB} * 2 ** 20);
  globalThis.kept = [];
  do {
    // Timers run in order, so the limiter has looked once in each round.
    await sleep(250);
    if (!garbage.deref()) break;
  } while (kept.push(Buffer.alloc(6 * 2 ** 20, 1)) <= 4);
  console.log(garbage.deref() ? 'never' : kept.length * 6);`;

it.each([
  { limitMiB: 128, afterMiB: '12' },
  { limitMiB: 256, afterMiB: '18' },
  { limitMiB: 1024, afterMiB: 'never' },
])('under a limit of $limitMiB MiB, collects after growing by: $afterMiB', async ({ limitMiB, afterMiB }) => {
  const stdin = { contents: scriptFor(limitMiB), resolveDir: REPO };
  const { outputFiles } = await build({ stdin, bundle: true, platform: 'node', format: 'esm', write: false });
  const { stdout } = await run([await tool('node24'), '--input-type=module'], { input: outputFiles[0]!.text });
  expect(stdout.trim()).toBe(afterMiB);
});
