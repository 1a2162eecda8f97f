import type { PodRef } from '../conditions/types.js';

/** The values of the `cause` label of `nsprobe_agent_restarts_total`. */
export const RESTART_CAUSES = ['crash', 'freeze', 'memory', 'killed'] as const;
export type RestartCause = (typeof RESTART_CAUSES)[number];

/** How an agent ended, and what its notes said at that moment. */
export interface Ending {
  /** `stopped` is a freeze by SIGSTOP, and `killed` a signal from neither the agent nor its supervisor. */
  readonly cause: RestartCause | 'stopped';
  /** What the agent grew by after its event loop last turned. */
  readonly burstBytes: number;
  /** The pod whose bytes it was handling. */
  readonly handling: PodRef | undefined;
  readonly lastHandled: PodRef | undefined;
  /** The pod that was last created or had its probes edited. */
  readonly lastEdited: PodRef | undefined;
  /** The pod in whose work the agent's memory grew most. */
  readonly grown: { readonly pod: PodRef; readonly bytes: number } | undefined;
}

/** A pod that has been blamed. Times are on the wall clock, which is all that two agents share. */
export interface Blame {
  readonly pod: PodRef;
  readonly cause: RestartCause;
  /** No note named it, so it does not count against its namespace. */
  readonly isGuess: boolean;
  /** How often it has been blamed. */
  readonly count: number;
  readonly at: number;
  until: number;
  /** It ended an agent even while suspended, so not even its status is read. */
  readonly isIgnored: boolean;
  /** A digest of its probes, and the UID of its controller, as the first agent after the blame found them. */
  seen?: { readonly probes: string; readonly owner: string | undefined };
}

/** What the agents of one nsprobe pod hand on to each other. */
export interface History {
  readonly restarts: Readonly<Partial<Record<RestartCause, number>>>;
  /** Oldest first. */
  readonly blames: readonly Blame[];
  /** The latest endings that were blamed on no pod, with the UID of the pod that each pointed at. */
  readonly unexplained: readonly { readonly at: number; readonly isKill: boolean; readonly suspect?: string }[];
}

export const NO_HISTORY: History = { restarts: {}, blames: [], unexplained: [] };

/** Where the agent tells its supervisor that it lives, and the next agent what it is doing. */
export interface Notes {
  /** `problem` is what keeps the agent from being ready. */
  beat(problem: string | undefined): void;
  /** All that runs from now until the event loop moves on is this pod's work. */
  handling(pod: PodRef): void;
  /** For a pod's work that goes through promises, and would otherwise be mixed with other pods'. */
  alone<T>(pod: PodRef, work: () => Promise<T>): Promise<T>;
  edited(pod: PodRef): void;
}

/** For an agent that has no supervisor. */
export const NO_NOTES: Notes = {
  beat: () => undefined,
  handling: () => undefined,
  alone: (_, work) => work(),
  edited: () => undefined,
};
