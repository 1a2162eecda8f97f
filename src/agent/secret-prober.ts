import { createHash } from 'node:crypto';
import { FileTimeout } from '../launcher/pod-files.js';
import { Misconfigured, OverBudget } from '../net/failure.js';
import type { Secrets } from '../probes/secrets.js';
import type { AttemptContext } from '../probes/types.js';
import { fullPath } from '../util/secrets-folder.js';
import type { ProbeVerdict, RunProbe } from './verdict.js';

const REFRESH_MS = 10_000;
/** A server takes a while to load a rotated secret. After this long, it is not going to. */
const ROTATION_MS = 120_000;
/** A prober holds many times the bytes of its files, so one for larger files is prepared anew for each attempt. */
const MAX_PREPARED_BYTES = 16 * 1024;
/** What a read costs the launcher and the agent, where it cannot be measured. */
const READ_CPU_MS = 1;

/** What the probe's files held at one time. */
interface Version {
  readonly secrets: Secrets;
  readonly size: number;
  readonly digest: string;
  readonly since: number;
  readonly prepared: RunProbe | undefined;
}

type Tried = [version: Version, verdict: ProbeVerdict];

interface LastPassed {
  readonly digest: string;
  /** Undefined if there was no room to keep it. */
  readonly version: Version | undefined;
}

/** Outlives a prober: a database keeps its old password through a restart of its container, or an edit of its probe. */
export interface SecretMemory {
  lastPassed?: LastPassed;
}

export interface SecretSource {
  readonly memory?: SecretMemory | undefined;
  readonly paths: readonly string[];
  readonly read: (path: string) => Promise<Buffer>;
  readonly prepare: (secrets: Secrets) => Promise<RunProbe>;
  /** A larger version is read for each attempt, and is not remembered. */
  readonly maxKeptBytes: () => number;
}

/**
 * Runs a probe that needs files. A file and its server never change in the same instant, so after a bad answer it
 * tries the files as they are now, and then those that last passed. If it cannot, the answer stands, but is in doubt.
 */
export class SecretProber {
  readonly #source: SecretSource;
  #current: Version | undefined;
  #lastPassed: LastPassed | undefined;
  #readAt = -Infinity;
  #didReadFail = false;

  constructor(source: SecretSource) {
    this.#source = source;
    const last = source.memory?.lastPassed;
    // What an earlier prober prepared may be for another request or address.
    if (last) this.#remember({ ...last, version: last.version && { ...last.version, prepared: undefined } });
  }

  readonly run: RunProbe = async (context) => {
    const kept = this.#current;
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
    if (!this.#lastPassed || this.#lastPassed.digest === failed.digest) return failure;
    const { version } = this.#lastPassed;
    const verdict = version && (await unlessItFails(this.#try(version, context)));
    if (!verdict) return { ...failure, isInDoubt: true };
    if (!verdict.ok) return withBothCauses(failure, verdict);
    if (context.clock.now() - failed.since < ROTATION_MS) return verdict;
    const files = this.#source.paths.map(fullPath).join(' and ');
    const warning = `the server takes only what ${files} held before: give it the new secret, or restore the file`;
    return { ...verdict, warning };
  }

  async #try(version: Version, context: AttemptContext): Promise<ProbeVerdict> {
    if (!version.prepared && !context.meter.addBytes(version.size)) throw new OverBudget();
    const run = version.prepared ?? (await this.#prepare(version.secrets, context));
    const verdict = await run(context);
    if (verdict.ok) this.#remember({ digest: version.digest, version: this.#ifKept(version) });
    return verdict;
  }

  #remember(lastPassed: LastPassed): void {
    this.#lastPassed = lastPassed;
    if (this.#source.memory) this.#source.memory.lastPassed = lastPassed;
  }

  async #load(context: AttemptContext): Promise<Version> {
    this.#readAt = context.clock.now();
    try {
      const secrets = new Map<string, Buffer>();
      for (const path of this.#source.paths) {
        context.meter.addCpu(READ_CPU_MS);
        secrets.set(path, await this.#source.read(path));
      }
      const digest = [...secrets.values()].map((bytes) => createHash('sha256').update(bytes).digest('hex')).join();
      const version =
        digest === this.#current?.digest ? this.#current : await this.#versionOf(secrets, digest, context);
      this.#current = this.#ifKept(version);
      this.#didReadFail = false;
      return version;
    } catch (error) {
      // A file that cannot be reached just now may well be unchanged, so probing goes on with what it held.
      if (error instanceof Misconfigured && !(error instanceof FileTimeout)) this.#current = undefined;
      this.#didReadFail = true;
      throw error;
    }
  }

  async #versionOf(secrets: Secrets, digest: string, context: AttemptContext): Promise<Version> {
    const size = [...secrets.values()].reduce((total, { length }) => total + length, 0);
    const prepared = size <= MAX_PREPARED_BYTES ? await this.#prepare(secrets, context) : undefined;
    return { secrets, size, digest, prepared, since: context.clock.now() };
  }

  #prepare(secrets: Secrets, { clock, meter }: AttemptContext): Promise<RunProbe> {
    const cpuBefore = clock.cpuMs();
    return this.#source.prepare(secrets).finally(() => meter.addCpu(clock.cpuMs() - cpuBefore));
  }

  #ifKept(version: Version): Version | undefined {
    return version.size <= this.#source.maxKeptBytes() ? version : undefined;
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
