import { createHash } from 'node:crypto';
import { FileTimeout } from '../launcher/pod-files.js';
import { Misconfigured, OverBudget } from '../net/failure.js';
import type { AttemptContext } from '../probes/types.js';
import { fullPath } from '../util/secrets-folder.js';
import type { ProbeMemory, Version } from './probe-memory.js';
import type { ProbeVerdict, RunProbe } from './verdict.js';

const REFRESH_MS = 10_000;
/** A server takes a while to load a rotated secret. After this long, it is not going to. */
const ROTATION_MS = 120_000;
/** What a read costs the launcher and the agent, where it cannot be measured. */
const READ_CPU_MS = 1;
/** What a file takes besides its bytes. */
const FILE_BYTES = 512;

type Tried = [version: Version, verdict: ProbeVerdict];

export interface SecretSource {
  /** A version that it has no room for is read for each attempt, and is not remembered. */
  readonly memory: ProbeMemory;
  readonly paths: readonly string[];
  readonly read: (path: string) => Promise<Buffer>;
  readonly prepare: (version: Version, context: AttemptContext) => Promise<RunProbe>;
}

/**
 * Runs a probe that needs files. A file and its server never change in the same instant, so after a bad answer it
 * tries the files as they are now, and then those that last passed. If it cannot, the answer stands, but is in doubt.
 */
export class SecretProber {
  readonly #source: SecretSource;
  readonly #memory: ProbeMemory;
  #readAt = -Infinity;
  #didReadFail = false;

  constructor(source: SecretSource) {
    this.#source = source;
    this.#memory = source.memory;
    // They may have been another container's.
    this.#memory.files.clear();
  }

  readonly run: RunProbe = async (context) => {
    const kept = this.#memory.files.value;
    if (kept && context.clock.now() - this.#readAt >= REFRESH_MS) this.#load(context).catch(() => undefined);
    let version = kept ?? (await this.#load(context));
    let verdict = await this.#try(version, context);
    if (kept && mayBeTheSecret(verdict)) {
      const newest = await unlessItFails(this.#tryNewest(kept, verdict, context));
      [version, verdict] = newest ?? [kept, { ...verdict, isInDoubt: true }];
    }
    return mayBeTheSecret(verdict) ? this.#tryLastPassed(version, verdict, context) : verdict;
  };

  async #tryNewest(failed: Version, failure: ProbeVerdict, context: AttemptContext): Promise<Tried | undefined> {
    if (this.#didReadFail) {
      // This read is likely to hang too, and a broken app must be found in its usual time.
      this.#load(context).catch(() => undefined);
      return undefined;
    }
    const newest = await this.#load(context);
    return [newest, newest.digest === failed.digest ? failure : await this.#try(newest, context)];
  }

  async #tryLastPassed(failed: Version, failure: ProbeVerdict, context: AttemptContext): Promise<ProbeVerdict> {
    if ((this.#memory.lastPassedDigest ?? failed.digest) === failed.digest) return failure;
    const version = this.#memory.lastPassed.value;
    const verdict = version && (await unlessItFails(this.#try(version, context)));
    if (!verdict) return { ...failure, isInDoubt: true };
    if (!verdict.ok) return withBothCauses(failure, verdict);
    if (context.clock.now() - failed.since < ROTATION_MS) return verdict;
    const files = this.#source.paths.map(fullPath).join(' and ');
    const warning = `the server takes only what ${files} held before: give it the new secret, or restore the file`;
    return { ...verdict, warning };
  }

  async #try(version: Version, context: AttemptContext): Promise<ProbeVerdict> {
    const { files, lastPassed } = this.#memory;
    const isKept = version === files.value || version === lastPassed.value;
    if (!isKept && !context.meter.addBytes(version.size)) throw new OverBudget();
    const verdict = await (await this.#prepare(version, context))(context);
    if (verdict.ok && version !== lastPassed.value) {
      this.#memory.lastPassedDigest = version.digest;
      lastPassed.keep(version, version.size);
    }
    return verdict;
  }

  async #prepare(version: Version, context: AttemptContext): Promise<RunProbe> {
    try {
      return await this.#source.prepare(version, context);
    } catch (error) {
      // The next attempt reads the files again, so that a fix takes effect at once.
      if (error instanceof Misconfigured && version === this.#memory.files.value) this.#memory.files.clear();
      throw error;
    }
  }

  async #load(context: AttemptContext): Promise<Version> {
    const { files } = this.#memory;
    this.#readAt = context.clock.now();
    try {
      const secrets = new Map<string, Buffer>();
      for (const path of this.#source.paths) {
        context.meter.addCpu(READ_CPU_MS);
        secrets.set(path, await this.#source.read(path));
      }
      const digest = [...secrets.values()].map((bytes) => createHash('sha256').update(bytes).digest('hex')).join();
      const size = [...secrets.values()].reduce((total, { length }) => total + length + FILE_BYTES, 0);
      const version = digest === files.value?.digest ? files.value : { secrets, size, digest, since: this.#readAt };
      files.keep(version, size);
      this.#didReadFail = false;
      return version;
    } catch (error) {
      // A file that cannot be reached just now may well be unchanged, so probing goes on with what it held.
      if (error instanceof Misconfigured && !(error instanceof FileTimeout)) files.clear();
      this.#didReadFail = true;
      throw error;
    }
  }
}

/** A server that is down or hung has not seen the secret. */
function mayBeTheSecret(verdict: ProbeVerdict): boolean {
  return !verdict.ok && (verdict.kind === 'bad-answer' || verdict.kind === 'hung-up');
}

/** One of the two is likely to be the server's refusal of a secret, and the other what is really wrong. */
function withBothCauses(failure: ProbeVerdict, { detail }: ProbeVerdict): ProbeVerdict {
  if (detail === failure.detail) return failure;
  return { ...failure, detail: `${failure.detail}; with the secret that last passed: ${detail}` };
}

/** For the steps after a bad answer, which no error of theirs may hide. An attempt that is over budget is made again. */
async function unlessItFails<T>(step: Promise<T>): Promise<T | undefined> {
  try {
    return await step;
  } catch (error) {
    if (error instanceof OverBudget) throw error;
    return undefined;
  }
}
