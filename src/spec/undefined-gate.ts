import { quote } from '../util/printable.js';
import { nearest } from './nearest.js';
import { problem } from './problem.js';
import { PREFIX, type Problem } from './types.js';

/** Bounds on the search for a near miss, which costs gates times annotations. */
const MAX_SEARCHES = 16;
const MAX_CANDIDATES = 64;
const MAX_KEY_LENGTH = 80;

/** Returns a function that explains a gate with no probe. `ungated` are the pod's annotation keys that have no gate. */
export function gateExplainer(ungated: readonly string[]): (key: string, isEmpty: boolean) => Problem {
  const ours = ungated.filter((key) => key.startsWith(PREFIX));
  const candidates = [...new Set([...ours.slice(0, MAX_CANDIDATES), ...ungated.slice(0, MAX_CANDIDATES)])];
  let searches = 0;

  const nearMiss = (key: string): string | undefined => {
    if (++searches > MAX_SEARCHES || key.length > MAX_KEY_LENGTH) return undefined;
    return nearest(key, candidates, 3) ?? (ours.length === 1 ? ours[0] : undefined);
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
