import { createHash } from 'node:crypto';
import type { V1Pod } from '@kubernetes/client-node';
import { SUSPENDED } from '../conditions/reasons.js';
import { timestamp } from '../conditions/types.js';
import { annotationsOf, conditionsOf, ownerOf, refOf } from '../pod/metadata.js';
import { suspensionMs } from './blame.js';
import type { Blame, RestartCause } from './types.js';

/** An edit must not be a way to end the agent again and again. */
const MAX_BLAMES_TO_END_BY_EDIT = 3;
/** After so many of a namespace's pods, its new pods are suspended too. */
const PODS_FOR_NAMESPACE = 3;
/** Once those pods have been blamed so often in all, so is every pod of the namespace. */
const BLAMES_FOR_ALL = 6;

const WHAT_HAPPENED: Record<RestartCause, string> = {
  crash: 'crashed',
  freeze: 'froze',
  memory: 'ran out of memory',
  killed: 'was killed twice',
};

/** Times are on the wall clock. */
export interface Suspension {
  readonly since: number;
  readonly until: number;
  /** For the pod's owner. It names no other pod. */
  readonly message: string;
  /** A digest of the pod's probes, if an edit of them ends the suspension. */
  readonly probes: string | undefined;
  /** Not even the pod's status may be read. */
  readonly isIgnored: boolean;
}

/** Says which pods are left out, because they or their like were blamed for an agent's end. */
export class Suspensions {
  readonly #blames: readonly Blame[];
  readonly #onChange: () => void;

  /** It changes the blames in place, and then calls `onChange`. */
  constructor(blames: readonly Blame[], onChange: () => void) {
    this.#blames = blames;
    this.#onChange = onChange;
  }

  /** For a pod that is not being probed. `before` is what this gave for its last version. */
  of(pod: V1Pod, now: number, before?: Suspension): Suspension | undefined {
    const blame = this.#blames.find((each) => each.pod.uid === refOf(pod).uid && now < each.until);
    const own = blame && this.#ofBlamed(pod, blame, now);
    if (own) return own;
    const suspension = this.#ofNamespace(pod, now);
    const isEdited = suspension?.probes && before?.probes && suspension.probes !== before.probes;
    return isEdited ? undefined : suspension;
  }

  #ofBlamed(pod: V1Pod, blame: Blame, now: number): Suspension | undefined {
    const { cause, isGuess, count, at: since, until, isIgnored } = blame;
    const endsByEdit = count <= MAX_BLAMES_TO_END_BY_EDIT && !isIgnored;
    if (!blame.seen && !isIgnored) {
      blame.seen = { probes: digestOfProbes(pod), owner: ownerDigestOf(pod) };
      this.#onChange();
    }
    if (endsByEdit && blame.seen?.probes !== digestOfProbes(pod)) {
      blame.until = now;
      this.#onChange();
      return undefined;
    }
    const why = `the node's agent ${WHAT_HAPPENED[cause]} ${isGuess ? 'again and again, perhaps' : 'while'} probing it`;
    const probes = endsByEdit ? blame.seen?.probes : undefined;
    return { since, until, probes, isIgnored, message: describe(until, endsByEdit, why) };
  }

  #ofNamespace(pod: V1Pod, now: number): Suspension | undefined {
    const { namespace } = refOf(pod);
    const blames = this.#blames.filter((each) => each.pod.namespace === namespace && !each.isGuess);
    const since = blames.at(-1)?.at ?? 0;
    const until = since + suspensionMs(blames.length - PODS_FOR_NAMESPACE + 1);
    if (blames.length < PODS_FOR_NAMESPACE || now >= until) return undefined;

    const isForAll = blames.reduce((total, { count }) => total + count, 0) >= BLAMES_FOR_ALL;
    const owner = ownerDigestOf(pod);
    const isSibling = owner !== undefined && blames.some(({ seen }) => seen?.owner === owner);
    if (!isForAll && !isSibling && hasHadVerdict(pod)) return undefined;
    const why = `${blames.length} pods of this namespace have each ended the node's agent`;
    const probes = isForAll ? undefined : digestOfProbes(pod);
    return { since, until, probes, isIgnored: false, message: describe(until, !isForAll, why) };
  }
}

function describe(until: number, endsByEdit: boolean, why: string): string {
  return `${SUSPENDED} until ${timestamp(until)}${endsByEdit ? ', or until its probes are edited' : ''}: ${why}`;
}

function digestOfProbes(pod: V1Pod): string {
  return createHash('sha256')
    .update(JSON.stringify(annotationsOf(pod)))
    .digest('hex');
}

function ownerDigestOf(pod: V1Pod): string | undefined {
  // A pod's author writes this UID, at any length.
  const uid = ownerOf(pod)?.uid;
  return uid && createHash('sha256').update(uid).digest('hex');
}

/** An agent has probed it, and lived to write the result. */
function hasHadVerdict(pod: V1Pod): boolean {
  return conditionsOf(pod).some(
    ({ status, reason }) => reason === 'ProbeFailed' || (status === 'True' && reason !== 'Released'),
  );
}
