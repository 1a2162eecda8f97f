// usage: npm run test:vm [-- FILE...]
// Runs end-to-end files, by default the main job's and the one that reads cgroups, in an emulated machine with cgroup v2 and AppArmor.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { CACHE } from '../support/cluster/tools/cache.js';
import { shellQuote } from '../support/cluster/tools/index.js';
import { step } from '../support/progress.js';
import { REPO } from '../support/run.js';
import { rootProblem } from '../support/skip.js';
import { runInMachine } from './machine.js';
import { fetchAppArmor, fetchEmulator, fetchKernel } from './packages.js';
import { prefetch } from './prefetch.js';

const MAIN_JOB = 'test/e2e/default-agent/main-job.test.ts';
const DEFAULT_FILES = [MAIN_JOB, 'test/e2e/own-agent/timeouts-at-limits.test.ts'];
const DEFAULT_SLOWNESS = '10';

function job(appArmor: string, files: string[]): string {
  const env = {
    // The same PATH, so that the guest picks the programs that the cached images were made from.
    PATH: process.env.PATH ?? '',
    HOME: '/root',
    NO_COLOR: '1',
    NSPROBE_TEST_CACHE: CACHE,
    NSPROBE_TEST_SLOWNESS: process.env.NSPROBE_TEST_SLOWNESS ?? DEFAULT_SLOWNESS,
  };
  const settings = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/vm/vitest.config.ts'];
  return [
    `export ${settings.map(shellQuote).join(' ')}`,
    `tar -C ${shellQuote(appArmor)} -c . | tar -C / -x --keep-directory-symlink`,
    `cd ${shellQuote(REPO)}`,
    [process.execPath, ...vitest, 'test/vm/', ...files].map(shellQuote).join(' '),
  ].join('\n');
}

/** Vitest ignores a name that matches nothing, and the run would pass on the machine's own test alone. */
function testFile(argument: string): string {
  const file = relative(REPO, resolve(argument));
  if (/^test\/(e2e|slow|vm)\/.+\.test\.ts$/.test(file) && existsSync(join(REPO, file))) return file;
  throw new Error(`${argument} is not an end-to-end test file, such as ${MAIN_JOB}`);
}

async function main(args: string[]): Promise<number> {
  const files = args.length > 0 ? args.map(testFile) : DEFAULT_FILES;
  const problem = rootProblem() ?? (process.arch !== 'x64' && 'amd64 is needed, as the guest runs our own programs');
  if (problem) throw new Error(`cannot run the VM: ${problem}`);

  step("Fetching QEMU, Debian's kernel and the cluster's programs, and building the images");
  const [emulator, kernel, appArmor] = await Promise.all([fetchEmulator(), fetchKernel(), fetchAppArmor(), prefetch()]);
  const outbox = mkdtempSync(join(tmpdir(), 'nsprobe-vm-'));
  step(`Booting Linux ${kernel.version}; its logs go to ${outbox}`);
  const status = await runInMachine(emulator, kernel, outbox, job(appArmor, files));
  if (status === 0) rmSync(outbox, { recursive: true });
  step(status === 0 ? 'Passed' : `Failed; the kernel's and the cluster's logs are kept in ${outbox}`);
  return status;
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error instanceof Error ? error.message : error);
  return 1;
});
