import { quote } from '../util/printable.js';
import { nearest } from './nearest.js';
import { problem } from './problem.js';
import { PREFIX, type Problem } from './types.js';

/** Bounds on the search for a near miss, which costs gates times annotations. */
const MAX_SEARCHES = 16;
const MAX_CANDIDATES = 64;
const MAX_KEY_LENGTH = 80;

interface Candidates {
  readonly keys: ReadonlySet<string>;
  /** The one probe with no gate, if there is just one. */
  readonly onlyProbe: string | undefined;
}

/**
 * Returns a function that explains a gate with no probe. `listUngated` gives the pod's annotation keys that have no
 * gate, in order. There may be tens of thousands, so it is called only when they are needed.
 */
export function gateExplainer(listUngated: () => readonly string[]): (key: string, isEmpty: boolean) => Problem {
  let candidates: Candidates | undefined;
  let searches = 0;

  const nearMiss = (key: string): string | undefined => {
    if (++searches > MAX_SEARCHES || key.length > MAX_KEY_LENGTH) return undefined;
    candidates ??= candidatesIn(listUngated());
    return nearest(key, candidates.keys, 3) ?? candidates.onlyProbe;
  };

  return (key, isEmpty) => {
    if (isEmpty) return problem('ProbeNotDefined', `the annotation ${quote(key)} is empty: put a probe in it`);
    const other = nearMiss(key);
    const fix = other
      ? `the pod has ${quote(other)}; if that is the probe, give it the gate's name`
      : 'add it to the pod, or to the pod template of its workload';
    return problem('ProbeNotDefined', `the readiness gate has no annotation ${quote(key)}: ${fix}`);
  };
}

function candidatesIn(ungated: readonly string[]): Candidates {
  const ours = ungated.filter((key) => key.startsWith(PREFIX));
  const keys = new Set([...ours.slice(0, MAX_CANDIDATES), ...ungated.slice(0, MAX_CANDIDATES)]);
  return { keys, onlyProbe: ours.length === 1 ? ours[0] : undefined };
}
