import type { V1Pod } from '@kubernetes/client-node';
import { readReason } from '../../conditions/reasons.js';
import type { ApiClient } from '../../kube/client.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { PREFIX } from '../../spec/types.js';
import { conditionsOf, describeScope, listPods } from '../shared/cluster-pods.js';
import { EXIT } from '../shared/exit.js';
import { type Column, formatJson, formatTable } from '../shared/print.js';
import type { StatusOptions } from './run.js';

export interface ShadowState {
  readonly namespace: string;
  readonly pod: string;
  readonly container: string;
  readonly probe: string;
  /** Null for liveness, as kubelet does not publish that verdict. */
  readonly kubelet: 'True' | 'False' | null;
  readonly status: string;
  readonly agrees: boolean | null;
  readonly restarts: number;
  readonly message: string | null;
}

const COLUMNS: Column<ShadowState>[] = [
  ['NAMESPACE', (row) => row.namespace],
  ['POD', (row) => row.pod],
  ['PROBE', (row) => row.probe.slice(PREFIX.length)],
  ['KUBELET', (row) => row.kubelet ?? `${row.restarts} restarts`],
  ['NSPROBE', (row) => row.status],
  ['AGREE', ({ agrees }) => (agrees === null ? null : agrees ? 'yes' : 'NO')],
  ['MESSAGE', (row) => row.message],
];

/** Prints the shadows in scope, and returns the exit code. */
export async function showShadows(client: ApiClient, options: StatusOptions): Promise<number> {
  const shadows: ShadowState[] = [];
  for await (const pod of listPods(client, options)) shadows.push(...shadowStates(pod));
  const compared = shadows.filter(({ agrees }) => agrees !== null).length;
  const agreeing = shadows.filter(({ agrees }) => agrees).length;

  if (options.output === 'json') {
    console.log(formatJson({ shadows, compared, agreeing }));
  } else if (shadows.length === 0) {
    console.error(`No shadows ${describeScope(client, options)}. The chart's shadow.namespaces turns them on.`);
  } else {
    console.log(formatTable(options.allNamespaces ? COLUMNS : COLUMNS.slice(1), shadows));
    console.log(`\n${agreeing} of ${compared} readiness verdicts agree with kubelet's.`);
  }
  return EXIT.ok;
}

function shadowStates(pod: V1Pod): ShadowState[] {
  const { namespace = '', name = '', deletionTimestamp } = pod.metadata ?? {};
  // Kubelet makes a terminating pod's containers unready whatever their probes say.
  if (deletionTimestamp) return [];
  const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const statuses = new Map([...containerStatuses, ...initContainerStatuses].map((each) => [each.name, each]));
  const names = shadowNamesOf(pod);

  const rows = conditionsOf(pod).flatMap(({ type: probe, status, reason, message = null }): ShadowState[] => {
    const shadowed = names.get(probe);
    if (!shadowed) return [];
    const { container, type } = shadowed;
    const { ready = false, restartCount: restarts = 0 } = statuses.get(container) ?? {};
    const kubelet = type === 'readiness' ? (ready ? 'True' : 'False') : null;
    const agrees = kubelet === null || readReason(reason) === 'Unverified' ? null : kubelet === status;
    return [{ namespace, pod: name, container, probe, kubelet, status, agrees, restarts, message }];
  });
  return rows.sort((a, b) => a.probe.localeCompare(b.probe));
}
