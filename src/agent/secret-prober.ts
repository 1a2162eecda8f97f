import { isDeepStrictEqual } from 'node:util';
import { FileTimeout } from '../launcher/pod-files.js';
import { Misconfigured, OverBudget } from '../net/failure.js';
import type { Secrets } from '../probes/secrets.js';
import type { AttemptContext } from '../probes/types.js';
import { fullPath } from '../util/secrets-folder.js';
import type { ProbeVerdict, RunProbe } from './verdict.js';

const REFRESH_MS = 10_000;
/** A server takes a while to load a rotated secret. After this long, it is not going to. */
const ROTATION_MS = 120_000;
/** Larger files are read for each attempt, so that what a pod makes the agent hold between attempts is small. */
const MAX_KEPT_BYTES = 16 * 1024;
/** What a read costs the launcher and the agent, where it cannot be measured. */
const READ_CPU_MS = 1;

/** A prober for one version of the files. */
interface Version {
  readonly secrets: Secrets;
  readonly run: RunProbe;
  readonly since: number;
  readonly isKept: boolean;
}

export interface SecretSource {
  readonly paths: readonly string[];
  read(path: string): Promise<Buffer>;
  prepare(secrets: Secrets): Promise<RunProbe>;
}

/**
 * Runs a probe that needs files. A file and its server never change in the same instant, so no failure counts until
 * the files as they are now have been tried, and so have those that last passed.
 */
export class SecretProber {
  readonly #source: SecretSource;
  #current: Version | undefined;
  #lastPassed: Version | undefined;
  #readAt = -Infinity;

  constructor(source: SecretSource) {
    this.#source = source;
  }

  readonly run: RunProbe = async (context) => {
    const kept = this.#current;
    if (kept && context.clock.now() - this.#readAt >= REFRESH_MS) this.#load(context).catch(() => undefined);
    let version = kept ?? (await this.#load(context));
    let verdict = await version.run(context);
    if (kept && mayBeTheSecret(verdict)) {
      version = await this.#load(context);
      if (version !== kept) verdict = await version.run(context);
    }
    if (verdict.ok) this.#lastPassed = version.isKept ? version : undefined;
    return mayBeTheSecret(verdict) ? ((await this.#tryLastPassed(version, context)) ?? verdict) : verdict;
  };

  async #tryLastPassed(failed: Version, context: AttemptContext): Promise<ProbeVerdict | undefined> {
    const verdict = this.#lastPassed === failed ? undefined : await this.#lastPassed?.run(context);
    if (!verdict?.ok) return undefined;
    if (context.clock.now() - failed.since < ROTATION_MS) return verdict;
    const files = this.#source.paths.map(fullPath).join(' and ');
    const warning = `the server takes only what ${files} held before: reload or restart it, or restore the file`;
    return { ...verdict, warning };
  }

  async #load({ clock, meter }: AttemptContext): Promise<Version> {
    this.#readAt = clock.now();
    try {
      const secrets = new Map<string, Buffer>();
      for (const path of this.#source.paths) {
        meter.addCpu(READ_CPU_MS);
        secrets.set(path, await this.#source.read(path));
      }
      if (this.#current && isDeepStrictEqual(secrets, this.#current.secrets)) return this.#current;
      const size = [...secrets.values()].reduce((total, { length }) => total + length, 0);
      const isKept = size <= MAX_KEPT_BYTES;
      this.#current = undefined;
      if (!isKept && !meter.addBytes(size)) throw new OverBudget();

      const cpuBefore = clock.cpuMs();
      const run = await this.#source.prepare(secrets).finally(() => meter.addCpu(clock.cpuMs() - cpuBefore));
      const version = { secrets, run, since: clock.now(), isKept };
      if (isKept) this.#current = version;
      return version;
    } catch (error) {
      // A file that cannot be reached just now may well be unchanged, so probing goes on with what it held.
      if (error instanceof Misconfigured && !(error instanceof FileTimeout)) this.#current = undefined;
      throw error;
    }
  }
}

/** A server that is down or hung has not seen the secret. */
function mayBeTheSecret(verdict: ProbeVerdict): boolean {
  return !verdict.ok && verdict.kind !== 'refused' && verdict.kind !== 'timeout';
}
