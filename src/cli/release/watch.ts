import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../../kube/client.js';
import { conditionsOf } from '../../pod/metadata.js';
import { followAgents } from '../shared/agents.js';
import { followPods, repeat, untilInterrupted } from '../shared/follow.js';
import { rowPrinter } from '../shared/print.js';
import { COLUMNS, held, type HeldPod, writeAll } from './held-pods.js';
import { cannotLookForAgents, type ReleaseOptions } from './run.js';

const RETRY_MS = 5000;

interface Candidate {
  readonly pod: HeldPod;
  /** An agent has seen one of its gated probes fail. */
  readonly hasFailed: boolean;
}

/** Releases the pods of nodes that have no ready agent, as they come, until it is interrupted. */
export function releaseAsTheyCome(client: ApiClient, options: ReleaseOptions): Promise<void> {
  return untilInterrupted(async (signal) => {
    const servedNodes = await followAgents(client, options, signal).catch(cannotLookForAgents);
    const pods = await followPods(client, options, candidateOf, signal);
    const print = rowPrinter<HeldPod>(options.output);
    // Once for each pod, so that an agent that is probing but not yet Ready has the last word.
    const nextTries = new Map<string, number>();
    // Only these are released in spite of a failure, since every agent is unready for a moment in an upgrade.
    const firstPods = new Set([...pods].filter(([, found]) => found.length > 0).map(([uid]) => uid));

    await repeat(signal, async () => {
      const served = servedNodes();
      const isUnserved = ({ node }: HeldPod): boolean => node !== null && (options.force || !served.has(node));
      for (const uid of nextTries.keys()) if (!pods.has(uid)) nextTries.delete(uid);
      const due: HeldPod[] = [];
      for (const { pod, hasFailed } of [...pods.values()].flat()) {
        if (!isUnserved(pod)) firstPods.delete(pod.uid);
        else if ((!hasFailed || firstPods.has(pod.uid)) && Date.now() >= (nextTries.get(pod.uid) ?? 0))
          due.push({ ...pod });
      }
      if (options.dryRun) for (const pod of due) pod.result = 'would release';
      else await writeAll(client, due);

      const isLeft = ({ result }: HeldPod): boolean => result === 'failed' || result === 'not tried';
      for (const pod of due) nextTries.set(pod.uid, isLeft(pod) ? Date.now() + RETRY_MS : Infinity);
      print(COLUMNS, due);
    });
  });
}

function candidateOf(found: V1Pod): Candidate[] {
  const failed = conditionsOf(found).filter(({ reason }) => reason === 'ProbeFailed');
  return held(found).map((pod) => ({ pod, hasFailed: failed.some(({ type }) => pod.gates.includes(type)) }));
}
