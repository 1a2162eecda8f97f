import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../../kube/client.js';
import { type Condition, patchConditions, type PodRef, timestamp } from '../../kube/conditions.js';
import { listOf } from '../../spec/problem.js';
import { PREFIX } from '../../spec/types.js';
import { CliError, EXIT } from '../shared/exit.js';
import { apiFailure, conditionsOf, describeScope, gatesOf, listPods, type Scope } from '../shared/cluster-pods.js';
import { type Column, formatJson, formatTable } from '../shared/print.js';

const AGENT_SELECTOR = 'app.kubernetes.io/name=nsprobe';
const PARALLEL_WRITES = 8;

export interface ReleaseOptions extends Scope {
  readonly dryRun?: boolean;
  readonly force?: boolean;
  readonly output?: string;
}

interface HeldPod extends PodRef {
  readonly node: string | null;
  /** The gates that are not True. */
  readonly gates: readonly string[];
  result: 'released' | 'would release' | 'refused' | 'gone' | 'failed' | 'not tried';
  error?: string;
}

const COLUMNS: Column<HeldPod>[] = [
  ['NAMESPACE', (pod) => pod.namespace],
  ['POD', (pod) => pod.name],
  ['NODE', (pod) => pod.node],
  ['GATES', (pod) => pod.gates.map((gate) => gate.slice(PREFIX.length)).join(',')],
  ['RESULT', (pod) => (pod.error === undefined ? pod.result : `${pod.result}: ${pod.error}`)],
];

/** Prints what became of each pod that a gate holds back, and then throws if any was refused or failed. */
export async function release(client: ApiClient, options: ReleaseOptions): Promise<void> {
  const pods: HeldPod[] = [];
  for await (const pod of listPods(client, options)) pods.push(...held(pod));

  const live = options.force || pods.length === 0 ? new Set<string>() : await nodesWithLiveAgent(client, options);
  for (const pod of pods) {
    // A pod with no node yet could land on any agent's node, and would start there Ready.
    if (pod.node === null ? live.size > 0 : live.has(pod.node)) pod.result = 'refused';
    else if (options.dryRun) pod.result = 'would release';
  }
  const failure = await writeAll(
    client,
    pods.filter(({ result }) => result === 'not tried'),
  );

  if (options.output === 'json') console.log(formatJson({ pods }));
  else if (pods.length === 0) console.error(`No gate to release ${describeScope(client, options)}.`);
  else console.log(formatTable(COLUMNS, pods));

  if (failure) throw failure;
  const refused = new Set(pods.filter(({ result }) => result === 'refused').map(({ node }) => node));
  if (refused.size > 0) throw refusal(refused);
}

function held(pod: V1Pod): HeldPod[] {
  const { namespace = '', name = '', uid = '', deletionTimestamp, annotations } = pod.metadata ?? {};
  // Kubelet would not make these Ready, whatever their gates say.
  if (deletionTimestamp || annotations?.['kubernetes.io/config.mirror'] !== undefined) return [];
  const gates = gatesOf(pod).filter((gate) => !isTrue(pod, gate));
  return gates.length > 0
    ? [{ namespace, name, uid, node: pod.spec?.nodeName ?? null, gates, result: 'not tried' }]
    : [];
}

function isTrue(pod: V1Pod, type: string): boolean {
  return conditionsOf(pod).find((condition) => condition.type === type)?.status === 'True';
}

/** Looks in every namespace, because the chart can be installed in any. */
async function nodesWithLiveAgent(client: ApiClient, { chunkSize }: Scope): Promise<Set<string>> {
  const nodes = new Set<string>();
  try {
    for await (const pod of listPods(client, { allNamespaces: true, selector: AGENT_SELECTOR, chunkSize })) {
      if (pod.spec?.nodeName && isTrue(pod, 'Ready')) nodes.add(pod.spec.nodeName);
    }
  } catch (error) {
    if (!(error instanceof CliError)) throw error;
    throw new CliError(error.exitCode, `cannot look for live agents (--force skips this): ${error.message}`);
  }
  return nodes;
}

/** Records each pod's result, and returns the last failure. One pod's refusal holds up no other. */
async function writeAll(client: ApiClient, pods: readonly HeldPod[]): Promise<CliError | undefined> {
  let failure: CliError | undefined;
  let failuresInARow = 0;
  const queue = pods.values();
  const work = async (): Promise<void> => {
    for (const pod of queue) {
      try {
        pod.result = (await patchConditions(client, pod, pod.gates.map(released))) ? 'released' : 'gone';
        failuresInARow = 0;
      } catch (error) {
        const cause = apiFailure(error, client);
        pod.result = 'failed';
        pod.error = cause.message;
        failure = new CliError(cause.exitCode, `some pods were not released; run this again: ${cause.message}`);
        // With the API server down, each further pod could take a whole timeout.
        if (cause.exitCode === EXIT.unreachable && ++failuresInARow >= PARALLEL_WRITES) return;
      }
    }
  };
  await Promise.all(Array.from({ length: PARALLEL_WRITES }, work));
  return failure;
}

function released(type: string): Condition {
  const now = timestamp(Date.now());
  const message = "set by nsprobe release, without a probe; an agent's next verdict replaces it";
  return { type, status: 'True', reason: 'Released', message, lastProbeTime: now, lastTransitionTime: now };
}

function refusal(nodes: ReadonlySet<string | null>): CliError {
  const named = [...nodes].filter((node) => node !== null);
  const causes = [
    ...(named.length > 0 ? [`a live agent is probing on ${listOf(named)}`] : []),
    ...(nodes.has(null) ? ["a pod that has no node yet could land on a live agent's"] : []),
  ];
  return new CliError(EXIT.refused, `${causes.join(', and ')}: mend the pods, remove the agent, or pass --force`);
}
