import type { V1Pod } from '@kubernetes/client-node';
import {
  cluster,
  condition,
  type Metrics,
  type Namespace,
  type PodOptions,
  type TestApp,
  waitFor,
} from '../cluster/index.js';
import type { Condition } from '../cluster/pods.js';

export const READY = 'nsprobe.io/ready';

/** One wrongly counted failure shows as a write. The long timeout keeps a busy machine from failing a healthy app. */
export function probe(changes: object = {}): object {
  const timing = { periodSeconds: 0.2, timeoutSeconds: 10, failureThreshold: 1 };
  return { httpGet: { host: 'localhost', port: 8080 }, ...timing, ...changes };
}

/** Creates a pod, by default with `probe()`, and waits for its first verdict: a failure if the app is given a mode. */
export async function startPod(ns: Namespace, name: string, options: PodOptions = {}): Promise<TestApp> {
  const app = await ns.app(await ns.createPod(name, { probes: { ready: probe() }, ...options }));
  await (options.app?.mode ? ns.waitForReason(name, 'ProbeFailed') : ns.waitForReady(name));
  return app;
}

export interface Write {
  pod: string;
  time: number;
  code: number | undefined;
  conditions: Condition[];
}

/** The agent's patches in a namespace, refused ones too, by the API server's audit log. */
export function writesIn(ns: Namespace, { since = 0, pod }: { since?: number; pod?: string } = {}): Write[] {
  return cluster.agent
    .writes(since)
    .filter(({ namespace, name }) => namespace === ns.name && (pod ?? name) === name)
    .map(({ name, time, code, body }) => {
      const { status } = (body ?? {}) as { status?: { conditions: Condition[] } };
      return { pod: name!, time, code, conditions: status?.conditions ?? [] };
    });
}

/** Returns all of a pod's writes once there are `count`. A write is logged a moment after its effect can be read. */
export function loggedWrites(ns: Namespace, pod: string, count: number): Promise<Write[]> {
  return waitFor(`${count} writes to ${pod} in the audit log`, () => {
    const writes = writesIn(ns, { pod });
    return writes.length >= count && writes;
  });
}

export function reasonsOf(writes: readonly Write[]): (string | undefined)[] {
  return writes.flatMap(({ conditions }) => conditions.map(({ reason }) => reason));
}

/** Waits for the agent's own verdict, which the API server may not have yet. */
export async function waitForVerdict(metrics: () => Promise<Metrics>, ns: Namespace, pod: string, reason: string) {
  const labels = { namespace: ns.name, pod, probe: 'ready', reason };
  const reached = async () => (await metrics()).select('nsprobe_probe_status', labels).length > 0;
  await waitFor(`the agent to find ${reason} for ${pod}`, reached, { intervalMs: 400 });
}

export async function waitForWrites(metrics: () => Promise<Metrics>): Promise<void> {
  const none = async () => (await metrics()).sum('nsprobe_pending_writes') === 0;
  await waitFor('no write to be pending', none, { intervalMs: 400 });
}

/** Each pod's conditions of these types, times included, so that a change and a change back shows too. */
export async function conditionsIn(ns: Namespace, types = [READY, 'Ready']): Promise<Record<string, unknown>> {
  const pods = await ns.pods();
  // Kubelet rewords the message of Ready in its own time.
  const kept = (pod: V1Pod) => types.map((type) => ({ ...condition(pod, type), message: undefined }));
  return Object.fromEntries(pods.map((pod) => [pod.metadata!.name!, kept(pod)]));
}

export async function probingGoesOn(apps: readonly TestApp[], attempts = 3): Promise<void> {
  // One slow poll for all: fifty eager ones would take the CPU from the agent.
  const count = () => Promise.all(apps.map(async (app) => (await app.stats()).connections));
  const before = await count();
  const probed = async () => (await count()).every((now, index) => now >= before[index]! + attempts);
  await waitFor(`${attempts} more attempts on each pod`, probed, { intervalMs: 400 });
}

export function helpersIn(netns: string) {
  return cluster.agent.helpers().filter((helper) => helper.netns === netns);
}

export async function waitForNoHelperIn(netns: string): Promise<void> {
  await waitFor('the helper to end', () => helpersIn(netns).length === 0, { intervalMs: 200 });
}

/** Waits until every helper that ran before `fault` has ended, and a new one runs. */
export async function helpersReplaced(fault: () => Promise<unknown>): Promise<void> {
  const old = new Set(cluster.agent.helpers().map(({ pid }) => pid));
  await fault();
  const replaced = () => {
    const helpers = cluster.agent.helpers();
    return helpers.length > 0 && helpers.every(({ pid }) => !old.has(pid));
  };
  await waitFor('new helpers in place of the old', replaced, { intervalMs: 300 });
}

/** Kills a pod's container, and waits until kubelet has started another. */
export async function restartContainer(ns: Namespace, name: string): Promise<void> {
  await cluster.node.kill((await ns.mainProcess(name)).pid, 'SIGKILL');
  await ns.waitForPod(name, 'to restart', ({ status }) =>
    status!.containerStatuses!.every(({ restartCount, state }) => restartCount > 0 && state?.running),
  );
}
