// A pod that notes how it is stopped.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cluster, containerStatus, type Namespace, waitFor } from '../cluster/index.js';

export const note = (word: string) => `echo ${word} >>/control/$POD_UID.notes`;
/** It takes a second over its hook and another over the signal, and notes the end of each. */
export const DRAINING = {
  command: ['sh', '-c', `trap 'sleep 1; ${note('signal')}; exit' TERM; ${note('up')}; sleep 3600 & wait`],
  lifecycle: { preStop: { exec: { command: ['sh', '-c', `sleep 1; ${note('hook')}`] } } },
};

export function notesOf(podUid: string): string[] {
  const file = join(cluster.node.state, 'apps', `${podUid}.notes`);
  return existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
}

export async function startDraining(ns: Namespace, name: string, terminationGracePeriodSeconds = 30) {
  await ns.createPod(name, { app: DRAINING, spec: { terminationGracePeriodSeconds, restartPolicy: 'Never' } });
  const pod = await ns.waitForRunning(name);
  const podUid = pod.metadata!.uid!;
  await waitFor('the app to start', () => notesOf(podUid).length > 0);
  return { podUid, containerId: containerStatus(pod)!.containerID!.split('//')[1]! };
}
