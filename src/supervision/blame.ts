// Decides which pod an agent's end is blamed on, and for how long. It does no I/O.
import type { PodRef } from '../conditions/types.js';
import type { Blame, Ending, History, RestartCause } from './types.js';

const MIB = 2 ** 20;
const FIRST_SUSPENSION_MS = 5 * 60_000;
const DAY_MS = 24 * 60 * 60_000;
const MAX_BLAMES = 256;
/** Less than this can be the garbage collector's doing. */
const NOTABLE_GROWTH_BYTES = 8 * MIB;
/** Under a high memory limit, V8 runs out of heap and aborts before the supervisor has cause to act. */
const HEAP_FILLING_BYTES = 128 * MIB;
/** The third ending within this time that no note explains is blamed on a guess. */
const UNEXPLAINED_MS = 10 * 60_000;
const UNEXPLAINED_BEFORE_GUESS = 2;

/** How long the `count`th suspension lasts. */
export function suspensionMs(count: number): number {
  return Math.min(FIRST_SUSPENSION_MS * 2 ** (count - 1), DAY_MS);
}

export function restartCauseOf({ cause }: Ending): RestartCause {
  return cause === 'stopped' ? 'freeze' : cause;
}

/** Returns the history with this ending in it, and the blame if there is one. `now` is on the wall clock. */
export function afterEnding(before: History, ending: Ending, now: number): { history: History; blame?: Blame } {
  const cause = restartCauseOf(ending);
  const history: History = {
    restarts: { ...before.restarts, [cause]: (before.restarts[cause] ?? 0) + 1 },
    blames: before.blames.filter(({ until }) => now < until + DAY_MS),
    unexplained: before.unexplained.filter(({ at }) => now < at + UNEXPLAINED_MS),
  };
  if (ending.cause === 'stopped') return { history };

  const suspect = suspectIn(ending);
  // Anyone can kill an agent, at any moment. But a kill for lack of memory points at the same pod again.
  const isKill = cause === 'killed';
  const isNamed = suspect && (!isKill || history.unexplained.at(-1)?.suspect === suspect.uid);
  const pod = isNamed ? suspect : isKill ? undefined : guess(history, ending, now);
  const unexplained = isNamed
    ? history.unexplained
    : [...history.unexplained, { at: now, isKill, suspect: suspect?.uid }];
  if (!pod) return { history: { ...history, unexplained } };

  const earlier = history.blames.find((each) => each.pod.uid === pod.uid);
  const count = (earlier?.count ?? 0) + 1;
  const isIgnored = earlier !== undefined && now < earlier.until;
  const blame = { pod, cause, isGuess: !isNamed, count, at: now, until: now + suspensionMs(count), isIgnored };
  const blames = [...history.blames.filter((each) => each !== earlier), blame].slice(-MAX_BLAMES);
  return { history: { ...history, unexplained, blames }, blame };
}

/** The pod that the notes point at. */
function suspectIn({ cause, handling, grown, burstBytes }: Ending): PodRef | undefined {
  const grownBy = (bytes: number): PodRef | undefined => (grown && grown.bytes > bytes ? grown.pod : undefined);
  if (cause === 'freeze') return handling;
  if (cause === 'crash') return grownBy(HEAP_FILLING_BYTES) ?? handling;
  if (cause === 'killed') return handling ?? grownBy(NOTABLE_GROWTH_BYTES);
  // After a slow leak, the limit is reached in the work of whichever pod comes next.
  const isBurst = burstBytes > Math.max(NOTABLE_GROWTH_BYTES, grown?.bytes ?? 0);
  return (isBurst ? handling : undefined) ?? grownBy(NOTABLE_GROWTH_BYTES);
}

/** A pod that is suspended is passed over, so each guess is another pod. */
function guess({ unexplained, blames }: History, { lastEdited, lastHandled }: Ending, now: number): PodRef | undefined {
  if (unexplained.filter(({ isKill }) => !isKill).length < UNEXPLAINED_BEFORE_GUESS) return undefined;
  const isSuspended = ({ uid }: PodRef): boolean => blames.some(({ pod, until }) => pod.uid === uid && now < until);
  return [lastEdited, lastHandled].find((pod) => pod && !isSuspended(pod));
}
