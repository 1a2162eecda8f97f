import type { V1Pod } from '@kubernetes/client-node';
import { splitMessage } from '../../conditions/last-stop.js';
import { readReason, SUSPENDED } from '../../conditions/reasons.js';
import { noAgentOn, saysUnchecked } from '../../conditions/unchecked.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { gatesOf } from '../../pod/metadata.js';
import { isBlank } from '../../spec/document.js';
import { PREFIX } from '../../spec/types.js';
import { conditionsOf, type Scope } from '../shared/cluster-pods.js';
import { type Column, formatAge } from '../shared/print.js';

export interface ProbeState {
  readonly namespace: string;
  readonly pod: string;
  readonly node: string | null;
  /** The annotation's key and the condition's type. */
  readonly probe: string;
  readonly gated: boolean;
  /** Unknown while there is no condition. */
  readonly status: string;
  readonly reason: string | null;
  readonly message: string | null;
  readonly lastTransitionTime: string | null;
  /** The agent leaves the pod out, as the message says. */
  readonly suspended: boolean;
  /** While this is false, nothing keeps the status true to the pod. Null if it is not known. */
  readonly agentReady: boolean | null;
  /** Whether anything is checking it. Where the agents cannot be seen, only the condition tells. Null if nothing does. */
  readonly checked: boolean | null;
}

/** One for each annotation, gate or condition of ours, since any of the three can exist without the others. */
export function probeStates(pod: V1Pod): ProbeState[] {
  const { namespace = '', name = '', annotations = {} } = pod.metadata ?? {};
  const node = pod.spec?.nodeName ?? null;
  const gates = gatesOf(pod);
  const conditions = conditionsOf(pod);
  const defined = Object.keys(annotations).filter((key) => !isBlank(annotations[key] ?? ''));
  const keys = new Set([...defined, ...gates, ...conditions.map(({ type }) => type)]);
  const shadows = shadowNamesOf(pod);
  const missing = node === null ? 'the pod is not on a node yet' : `no verdict yet from an agent on ${node}`;

  return [...keys]
    .filter((key) => key.startsWith(PREFIX) && !shadows.has(key))
    .sort()
    .map((probe) => {
      const found = conditions.find(({ type }) => type === probe) ?? {
        type: probe,
        status: 'Unknown',
        message: missing,
      };
      const { status, reason = null, message = null, lastTransitionTime = null } = found;
      const gated = gates.includes(probe);
      const isUnchecked = saysUnchecked(found) || reason === 'Released';
      return {
        namespace,
        pod: name,
        node,
        probe,
        gated,
        status,
        reason,
        message,
        lastTransitionTime,
        suspended: readReason(reason ?? '') === 'Unverified' && message?.includes(SUSPENDED) === true,
        agentReady: null,
        checked: reason === null ? null : !isUnchecked,
      };
    });
}

/** `served` is the nodes that have a ready agent, if that is known. */
export function withAgent(state: ProbeState, served: ReadonlySet<string> | undefined): ProbeState {
  if (!served || state.node === null) return state;
  const agentReady = served.has(state.node);
  return { ...state, agentReady, checked: agentReady && state.checked !== false };
}

export function columns({ allNamespaces }: Scope, now: number): Column<ProbeState>[] {
  const all: Column<ProbeState>[] = [
    ['NAMESPACE', (row) => row.namespace],
    ['POD', (row) => row.pod],
    ['PROBE', (row) => row.probe.slice(PREFIX.length)],
    ['GATE', (row) => (row.gated ? 'yes' : 'no')],
    ['STATUS', (row) => row.status],
    ['REASON', (row) => row.reason],
    ['AGE', (row) => formatAge(row.lastTransitionTime, now)],
    ['CHECKED', (row) => (row.checked === null ? null : row.checked ? 'yes' : 'no')],
    ['MESSAGE', explanationOf],
  ];
  return allNamespaces ? all : all.slice(1);
}

function explanationOf({ agentReady, node, message: stored }: ProbeState): string | null {
  const message = stored && splitMessage(stored).message;
  const saysSo = message?.includes(noAgentOn(node ?? '')) === true;
  return agentReady === false && !saysSo ? `no ready agent on ${node ?? ''}; ${message ?? ''}` : message;
}
