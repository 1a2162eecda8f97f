import type { AttemptContext, Verdict } from '../probes/types.js';

/** The verdict of one attempt, over all of a probe's addresses and versions of its secrets. */
export type ProbeVerdict = Verdict & {
  /** It was refused at one address, while the app saw the attempt at the other. */
  readonly reachedApp?: boolean;
  /** It passed, but something must be fixed. */
  readonly warning?: string;
  /** It failed, but another version of its secrets could not be tried, and might have passed. */
  readonly isInDoubt?: boolean;
};

export type RunProbe = (context: AttemptContext) => Promise<ProbeVerdict>;
