import type { Secrets } from '../probes/secrets.js';
import type { PodCache, Slot } from './shares/pod-cache.js';
import type { ProbeTarget } from './state/types.js';
import type { RunProbe } from './verdict.js';

/** What a probe's files held at one time. */
export interface Version {
  readonly secrets: Secrets;
  readonly size: number;
  readonly digest: string;
  readonly since: number;
}

export interface KeptProber {
  readonly target: ProbeTarget;
  readonly digest: string;
  readonly run: Promise<RunProbe>;
}

/**
 * What one probe keeps between attempts, for as long as it names the same files. That outlasts a restart of its
 * container and an edit, as a database's old password does.
 */
export class ProbeMemory {
  readonly files: Slot<Version>;
  readonly lastPassed: Slot<Version>;
  /** Known even where there was no room to keep that version. */
  lastPassedDigest: string | undefined;
  /** The last used comes first. While a secret is rotated, each attempt needs both. */
  readonly probers: [Slot<KeptProber>, Slot<KeptProber>];

  constructor(cache: PodCache) {
    this.files = cache.slot();
    this.lastPassed = cache.slot();
    this.probers = [cache.slot(), cache.slot()];
  }

  close(): void {
    for (const slot of [this.files, this.lastPassed, ...this.probers]) slot.close();
  }
}
