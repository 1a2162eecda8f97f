import type { CoreV1Event, V1Pod } from '@kubernetes/client-node';
import { type ApiClient, ApiError } from '../../kube/client.js';
import { isReady, refOf, usesNsprobe } from '../../pod/metadata.js';
import { nodesWithReadyAgent } from '../shared/agents.js';
import { apiFailure, checkedName, isForbidden, listAll, podsIn } from '../shared/cluster-pods.js';
import { CliError, EXIT } from '../shared/exit.js';
import { formatJson } from '../shared/print.js';
import { Takeovers } from '../status/takeovers.js';
import { explainPod } from './explain.js';
import { Subject } from './subject.js';

const PAGE_SIZE = 500;
/** Anyone who may create Events can make any number of them about a pod. */
const MAX_EVENTS = 5000;
/** A pod chooses how many containers and gates it has. */
const MAX_PRINTED = 40;

export interface WhyFlags {
  readonly namespace?: string;
  readonly output?: string;
}

/** Prints what is known about one pod, and returns the exit code. */
export async function showWhy(client: ApiClient, argument: string, flags: WhyFlags): Promise<number> {
  const pod = await readPod(client, checkedName('pod', argument.replace(/^(pods?|po)\//, '')), flags);
  const { namespace, name } = refOf(pod);
  const takeovers = new Takeovers(client, { namespace, chunkSize: PAGE_SIZE });
  const [events, hasNoAgent] = await Promise.all([
    readEvents(client, pod),
    lacksAgent(client, pod),
    takeovers.add(pod),
  ]);
  const hasMissedTakeover = takeovers.list.some(({ missed }) => missed);
  const findings = explainPod(new Subject(pod, events, Date.now()), { hasMissedTakeover, hasNoAgent });
  const ready = isReady(pod);

  if (flags.output === 'json') {
    console.log(formatJson({ namespace, pod: name, node: pod.spec?.nodeName ?? null, ready, findings }));
  } else {
    const allWell = ready && findings.length === 0 ? ', and nothing is known against its probes' : '';
    console.log(`Pod ${namespace}/${name} is ${ready ? 'Ready' : 'not Ready'}${allWell}.`);
    for (const { text } of findings.slice(0, MAX_PRINTED)) console.log(`- ${text.replaceAll('\n', '\n  ')}`);
    if (findings.length > MAX_PRINTED) console.log(`- ${findings.length - MAX_PRINTED} more are in -o json.`);
  }
  return ready ? EXIT.ok : EXIT.unhealthy;
}

async function readPod(client: ApiClient, name: string, flags: WhyFlags): Promise<V1Pod> {
  const { namespace = '', path } = podsIn(client, flags);
  return client.request<V1Pod>('GET', `${path}/${name}`).catch((error: unknown) => {
    if (!(error instanceof ApiError) || error.reason !== 'NotFound') throw apiFailure(error, client);
    throw new CliError(EXIT.unreachable, `there is no pod ${name} in namespace ${namespace}: check its name and -n`);
  });
}

/** False also if that cannot be seen. */
async function lacksAgent(client: ApiClient, pod: V1Pod): Promise<boolean> {
  const node = pod.spec?.nodeName;
  if (node === undefined || !usesNsprobe(pod)) return false;
  try {
    return !(await nodesWithReadyAgent(client, { node, chunkSize: PAGE_SIZE })).has(node);
  } catch (error) {
    if (isForbidden(error)) return false;
    throw error;
  }
}

async function readEvents(client: ApiClient, pod: V1Pod): Promise<CoreV1Event[]> {
  const { namespace, uid } = refOf(pod);
  const query = new URLSearchParams({ fieldSelector: `involvedObject.uid=${uid}` });
  const path = `/api/v1/namespaces/${namespace}/events?${query.toString()}`;
  const events: CoreV1Event[] = [];
  try {
    for await (const event of listAll<CoreV1Event>(client, path, PAGE_SIZE)) {
      if (events.push(event) === MAX_EVENTS) break;
    }
  } catch (error) {
    if (!isForbidden(error)) throw apiFailure(error, client);
    console.error("nsprobe: you may not list Events, so this goes by the pod's status alone");
  }
  return events;
}
