import type { V1Pod } from '@kubernetes/client-node';
import { splitMessage } from '../../conditions/last-stop.js';
import { readReason } from '../../conditions/reasons.js';
import type { ApiClient } from '../../kube/client.js';
import { PROBE_TYPES } from '../../migrate/annotation.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { refOf, statusesByName, workloadOf } from '../../pod/metadata.js';
import { longRunningContainers } from '../../spec/containers.js';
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
  ['MESSAGE', ({ message }) => message && splitMessage(message).message],
];

/** Each count is of probes, over all of the workload's pods. */
interface WorkloadSum {
  readonly namespace: string;
  readonly workload: string;
  pods: number;
  agreeing: number;
  differing: number;
  /** Of the liveness shadows, which have nothing to be compared with. */
  livenessFailing: number;
  notCompared: number;
}

const SUM_COLUMNS: Column<WorkloadSum>[] = [
  ['NAMESPACE', (row) => row.namespace],
  ['WORKLOAD', (row) => row.workload],
  ['PODS', (row) => String(row.pods)],
  ['AGREE', (row) => String(row.agreeing)],
  ['DIFFER', (row) => String(row.differing)],
  ['LIVENESS FAILS', (row) => String(row.livenessFailing)],
  ['NOT COMPARED', (row) => String(row.notCompared)],
];

/** Prints the shadows in scope, and returns the exit code. */
export async function showShadows(client: ApiClient, options: StatusOptions): Promise<number> {
  const shadows: ShadowState[] = [];
  const byWorkload = new Map<string, WorkloadSum>();
  for await (const pod of listPods(client, options)) {
    const states = shadowStates(pod);
    shadows.push(...states);
    addToSum(byWorkload, pod, states);
  }
  const workloads = [...byWorkload.values()].sort((a, b) => b.differing - a.differing);
  const notCompared = workloads.reduce((sum, each) => sum + each.notCompared, 0);
  const compared = shadows.filter(({ agrees }) => agrees !== null).length;
  const agreeing = shadows.filter(({ agrees }) => agrees).length;

  if (options.output === 'json') {
    console.log(formatJson({ shadows, compared, agreeing, notCompared, workloads }));
  } else if (shadows.length === 0) {
    console.error(`No shadows ${describeScope(client, options)}. The chart's shadow.namespaces turns them on.`);
    if (notCompared > 0) console.error(describeNotCompared(notCompared));
  } else {
    console.log(formatTable(options.allNamespaces ? COLUMNS : COLUMNS.slice(1), shadows));
    console.log(`\n${formatTable(options.allNamespaces ? SUM_COLUMNS : SUM_COLUMNS.slice(1), workloads)}\n`);
    if (notCompared > 0) console.log(describeNotCompared(notCompared));
    console.log(`${agreeing} of ${compared} readiness verdicts agree with kubelet's.`);
  }
  return EXIT.ok;
}

function addToSum(sums: Map<string, WorkloadSum>, pod: V1Pod, states: readonly ShadowState[]): void {
  const kubelets = longRunningContainers(pod.spec).flatMap((container) =>
    PROBE_TYPES.filter((type) => container[`${type}Probe`]),
  );
  if (kubelets.length === 0 || pod.metadata?.deletionTimestamp) return;
  const [{ namespace }, workload] = [refOf(pod), workloadOf(pod)];
  const zero = { namespace, workload, pods: 0, agreeing: 0, differing: 0, livenessFailing: 0, notCompared: 0 };
  const sum = sums.get(`${namespace} ${workload}`) ?? zero;
  sums.set(`${namespace} ${workload}`, sum);
  sum.pods++;
  sum.notCompared += kubelets.length - states.filter(({ agrees }) => agrees !== null).length;
  for (const { agrees, kubelet, status } of states) {
    if (agrees !== null) sum[agrees ? 'agreeing' : 'differing']++;
    else if (kubelet === null && status === 'False') sum.livenessFailing++;
  }
}

function describeNotCompared(count: number): string {
  const probes = count === 1 ? "1 probe of kubelet's was" : `${count} probes of kubelet's were`;
  return `${probes} not compared: liveness and startup, whose verdicts kubelet does not publish, and any with no shadow.`;
}

function shadowStates(pod: V1Pod): ShadowState[] {
  const { namespace = '', name = '', deletionTimestamp } = pod.metadata ?? {};
  // Kubelet makes a terminating pod's containers unready whatever their probes say.
  if (deletionTimestamp) return [];
  const statuses = statusesByName(pod);
  const names = shadowNamesOf(pod);

  const rows = conditionsOf(pod).flatMap(({ type: probe, status, reason, message = null }): ShadowState[] => {
    const shadowed = names.get(probe);
    if (!shadowed || shadowed.type === 'startup') return [];
    const { container, type } = shadowed;
    const { ready = false, restartCount: restarts = 0 } = statuses.get(container) ?? {};
    const kubelet = type === 'readiness' ? (ready ? 'True' : 'False') : null;
    const agrees = kubelet === null || readReason(reason) === 'Unverified' ? null : kubelet === status;
    return [{ namespace, pod: name, container, probe, kubelet, status, agrees, restarts, message }];
  });
  return rows.sort((a, b) => a.probe.localeCompare(b.probe));
}
