/**
 * For `describe.skipIf(skipLoudly('the namespace tests', rootProblem()))`. With a `problem`, it says what is skipped
 * and why, and returns true. When CI is set it throws instead, so that a green run there has skipped nothing.
 */
export function skipLoudly(what: string, problem: string | false | undefined): boolean {
  if (!problem) return false;
  if (process.env.CI) throw new Error(`cannot run ${what}: ${problem} (CI is set, so nothing may be skipped)`);
  process.stderr.write(`SKIPPED ${what}: ${problem}\n`);
  return true;
}

/** Why this process cannot act as root on Linux, if it cannot. */
export function rootProblem(): string | undefined {
  if (process.platform !== 'linux') return 'Linux is needed';
  if (process.getuid?.() !== 0) return 'root is needed; run the command again under `sudo env "PATH=$PATH"`';
  return undefined;
}
