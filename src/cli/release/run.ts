import type { ApiClient } from '../../kube/client.js';
import { listOf } from '../../spec/problem.js';
import { nodesWithReadyAgent } from '../shared/agents.js';
import { describeScope, listPods, type Scope } from '../shared/cluster-pods.js';
import { CliError, EXIT } from '../shared/exit.js';
import { formatJson, formatTable } from '../shared/print.js';
import { COLUMNS, held, type HeldPod, writeAll } from './held-pods.js';

export interface ReleaseOptions extends Scope {
  readonly dryRun?: boolean;
  readonly force?: boolean;
  readonly watch?: boolean;
  readonly output?: string;
}

/** Prints what became of each pod that a gate holds back, and then throws if any was refused or failed. */
export async function release(client: ApiClient, options: ReleaseOptions): Promise<void> {
  const pods: HeldPod[] = [];
  for await (const pod of listPods(client, options)) pods.push(...held(pod));

  const live =
    options.force || pods.length === 0
      ? new Set<string>()
      : await nodesWithReadyAgent(client, options).catch(cannotLookForAgents);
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

export function cannotLookForAgents(error: unknown): never {
  if (!(error instanceof CliError)) throw error;
  throw new CliError(error.exitCode, `cannot look for live agents (--force skips this): ${error.message}`);
}

function refusal(nodes: ReadonlySet<string | null>): CliError {
  const named = [...nodes].filter((node) => node !== null);
  const causes = [
    ...(named.length > 0 ? [`a live agent is probing on ${listOf(named)}`] : []),
    ...(nodes.has(null) ? ["a pod that has no node yet could land on a live agent's"] : []),
  ];
  return new CliError(EXIT.refused, `${causes.join(', and ')}: fix the pods, remove the agent, or pass --force`);
}
