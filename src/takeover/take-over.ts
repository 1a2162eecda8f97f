// What a takeover makes of a new pod. It is pure, and a second call on the result changes nothing.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { annotationBytesOf, type MoveOptions, NO_ROOM, ProbeMover } from '../migrate/move.js';
import { type Placement, staysWithin } from '../migrate/placement.js';
import { PodSoftware } from '../migrate/software/pod-software.js';
import { TAKEOVER_LABEL, takesOver } from '../migrate/takeover-label.js';
import { LIMITS } from '../spec/limits.js';
import type { AnnotationReader } from '../spec/reader.js';
import type { PlanOptions } from '../spec/types.js';
import { unsupportedPod } from '../spec/unsupported.js';
import { printable } from '../util/printable.js';
import { extended, withAnnotations, withContainers, withGates, withoutProbe, withSpec } from './edits.js';
import { DEFAULT_OWNER_KINDS, ownersObjection } from './owners.js';
import { fingerprintOf, MAX_STAYED, type Moved, RECORD_KEY, type Stayed, type TakeoverRecord } from './record.js';
import { type RelayOptions, withRelay } from './relay-sidecar.js';
import { givenBack, movedEarlier, sentToLocalhost } from './second-turn.js';

const MAX_REASON_LENGTH = 400;
const OUTSIDE_THE_AGENTS =
  "nsprobe's DaemonSet leaves some nodes out, and nothing keeps this pod off them: give it the DaemonSet's " +
  'nodeSelector or affinity, and no toleration that the DaemonSet lacks';

export interface TakeoverOptions extends RelayOptions {
  /** `canStopContainers` also decides whether liveness and startup probes move. */
  readonly plan: PlanOptions;
  readonly exec: boolean;
  readonly ownerKinds?: readonly string[] | undefined;
  /** Where the DaemonSet runs. Absent for every Linux node. */
  readonly agentPlacement?: Placement | undefined;
}

export interface Label {
  readonly value: 'enabled' | 'localhost';
  /** It is on the pod, and not only on its namespace. */
  readonly isPodsOwn: boolean;
}

export interface Takeover {
  readonly pod: V1Pod;
  readonly moved: readonly Moved[];
  /** All of them, where the pod's record has only the first few. */
  readonly stayed: readonly Stayed[];
}

/** The pod's own label, or else its namespace's. Undefined unless that moves probes. */
export function labelFor({ metadata }: V1Pod, namespacesLabel: string | undefined): Label | undefined {
  const own = metadata?.labels?.[TAKEOVER_LABEL];
  const value = own ?? namespacesLabel;
  return takesOver(value) ? { value, isPodsOwn: own !== undefined } : undefined;
}

/** A sandboxed pod gets its relay only if a probe then moves. */
export function takeOverPod(given: V1Pod, label: Label, options: TakeoverOptions, reader?: AnnotationReader): Takeover {
  const relayed = withRelay(given, options);
  if (relayed === given) return moveAndRecord(given, label, options, reader);
  const takeover = moveAndRecord(relayed, label, options);
  if (takeover.moved.length > 0) return takeover;
  return { ...takeover, pod: { ...takeover.pod, spec: given.spec } };
}

function moveAndRecord(given: V1Pod, label: Label, options: TakeoverOptions, reader?: AnnotationReader): Takeover {
  const software = new PodSoftware(given, label.isPodsOwn);
  const noAgent = whyNoAgent(given, label, software, options);
  const objection = label.isPodsOwn ? undefined : ownersObjection(given, options.ownerKinds ?? DEFAULT_OWNER_KINDS);
  const obstacle = noAgent ?? objection;

  // Another webhook may have changed the pod since this one's first turn.
  let pod = given;
  if (obstacle) pod = givenBack(given);
  else if (software.divertsPodIp) pod = sentToLocalhost(given);

  const move = (reason: string | undefined): Takeover => {
    const host = label.value === 'localhost' ? label.value : undefined;
    const moveOptions = {
      skip: skipper(reason, options),
      host,
      software,
      stricter: 'none',
      plan: options.plan,
    } as const;
    return moveProbes(pod, new ProbeMover(pod, moveOptions, pod === given ? reader : undefined));
  };
  const takeover = move(obstacle);
  const recorded = withAnnotations(takeover.pod, { [RECORD_KEY]: JSON.stringify(recordFor(takeover, label)) });
  const fits = annotationBytesOf(recorded.metadata?.annotations ?? {}) <= LIMITS.allAnnotationsBytes;
  return fits ? { ...takeover, pod: recorded } : { ...move(obstacle ?? NO_ROOM), pod };
}

/** No label can make such a pod Ready, where other signs of Windows leave room for doubt. */
export function isSurelyForWindows({ spec }: V1Pod): boolean {
  return spec?.os?.name === 'windows' || spec?.nodeSelector?.['kubernetes.io/os'] === 'windows';
}

function whyNoAgent(pod: V1Pod, label: Label, software: PodSoftware, options: TakeoverOptions): string | undefined {
  if (isSurelyForWindows(pod)) return 'Windows nodes have no agent';
  const { agentPlacement, plan } = options;
  const isInDoubt = !label.isPodsOwn && agentPlacement && !staysWithin(pod.spec ?? {}, agentPlacement);
  return (
    unsupportedPod(pod, plan)?.message ??
    software.rows.find(({ meansNoAgent }) => meansNoAgent)?.harm ??
    (isInDoubt ? OUTSIDE_THE_AGENTS : undefined)
  );
}

function skipper(obstacle: string | undefined, { plan, exec }: TakeoverOptions): MoveOptions['skip'] {
  return (type, isExec) => {
    if (obstacle) return obstacle;
    if (type !== 'readiness' && !plan.canStopContainers)
      return 'nsprobe is not allowed to restart containers: set liveness.enabled';
    return isExec && !exec ? 'it runs a command: set webhook.exec to move those that call a known client' : undefined;
  };
}

function moveProbes(pod: V1Pod, mover: ProbeMover): Takeover {
  const moved = movedEarlier(pod);
  const stayed: Stayed[] = [];
  const moveOwn = (original: V1Container): V1Container => {
    let result = original;
    for (const [type, move] of mover.move(original)) {
      const container = printable(original.name, 63);
      if (move.outcome !== 'converted') {
        stayed.push({ container, type, why: printable(move.remarks.join('; '), MAX_REASON_LENGTH) });
        continue;
      }
      moved.push({ container, type, to: move.key, was: fingerprintOf(original[`${type}Probe`] ?? {}) });
      result = withoutProbe(result, type);
    }
    if (result === original) return original;
    return { ...result, volumeMounts: extended(original.volumeMounts, mover.mounts.get(original)) };
  };
  const withoutMoved = withContainers(pod, moveOwn);
  const gated = withGates(withAnnotations(withoutMoved, mover.annotations), mover.gates);
  return { pod: withSpec(gated, { volumes: extended(pod.spec?.volumes, mover.volumes) }), moved, stayed };
}

function recordFor({ moved, stayed }: Takeover, label: Label): TakeoverRecord {
  const more = stayed.length - MAX_STAYED;
  return { label: label.value, moved, stayed: stayed.slice(0, MAX_STAYED), ...(more > 0 && { more }) };
}
