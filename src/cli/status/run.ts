import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../../kube/client.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { isBlank } from '../../spec/document.js';
import { PREFIX } from '../../spec/types.js';
import { EXIT } from '../shared/exit.js';
import { conditionsOf, describeScope, gatesOf, listPods, type Scope } from '../shared/cluster-pods.js';
import { type Column, formatAge, formatJson, formatTable } from '../shared/print.js';

export interface StatusOptions extends Scope {
  readonly output?: string;
  readonly shadow?: boolean;
}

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
}

/** Prints the probes in scope, and returns the exit code. */
export async function showStatus(client: ApiClient, options: StatusOptions): Promise<number> {
  const probes: ProbeState[] = [];
  for await (const pod of listPods(client, options)) probes.push(...probeStates(pod));

  if (options.output === 'json') console.log(formatJson({ probes }));
  else if (probes.length === 0) console.error(`No probes ${describeScope(client, options)}.`);
  else console.log(formatTable(columns(options, Date.now()), probes));
  return probes.every(({ status }) => status === 'True') ? EXIT.ok : EXIT.unhealthy;
}

/** One for each annotation, gate or condition of ours, since any of the three can exist without the others. */
function probeStates(pod: V1Pod): ProbeState[] {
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
      return { namespace, pod: name, node, probe, gated, status, reason, message, lastTransitionTime };
    });
}

function columns({ allNamespaces }: Scope, now: number): Column<ProbeState>[] {
  const all: Column<ProbeState>[] = [
    ['NAMESPACE', (row) => row.namespace],
    ['POD', (row) => row.pod],
    ['PROBE', (row) => row.probe.slice(PREFIX.length)],
    ['GATE', (row) => (row.gated ? 'yes' : 'no')],
    ['STATUS', (row) => row.status],
    ['REASON', (row) => row.reason],
    ['AGE', (row) => formatAge(row.lastTransitionTime, now)],
    ['MESSAGE', (row) => row.message],
  ];
  return allNamespaces ? all : all.slice(1);
}
