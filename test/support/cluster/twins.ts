// Pods that differ only in whose probes they have: kubelet's or ours.
import type { V1Probe } from '@kubernetes/client-node';
import { appContainer, containerStatus, type Namespace, type PodOptions, waitFor } from './index.js';

export const SIDES = ['kubelet', 'nsprobe'] as const;
export type Side = (typeof SIDES)[number];
type Probes = Partial<Record<'readiness' | 'liveness' | 'startup', V1Probe & { dryRun?: boolean }>>;

export const http = (fields: object = {}) => ({
  httpGet: { port: 8080 },
  periodSeconds: 1,
  timeoutSeconds: 30,
  ...fields,
});
export const DIES_AT_ONCE = { liveness: http({ failureThreshold: 1 }), startup: http({ failureThreshold: 600 }) };
export const seconds = (time: unknown) => Date.parse(String(time)) / 1000;

/** The probed container is `app`. With `containers` it is their native sidecar. */
export async function createTwin(ns: Namespace, story: string, side: Side, probes: Probes, options: PodOptions = {}) {
  const name = `${story}-${side}`;
  const entries = Object.entries(probes);
  const ours = Object.fromEntries(entries.map(([type, probe]) => [type, { type, container: 'app', ...probe }]));
  const kubelets = Object.fromEntries(entries.map(([type, probe]) => [`${type}Probe`, probe]));
  const app = { listen: ['0.0.0.0:8080', '0.0.0.0:8081'], ...options.app, ...(side === 'kubelet' && kubelets) };
  const { containers } = options;
  const initContainers = containers && [appContainer({ ...app, restartPolicy: 'Always' })];
  const pod = await ns.createPod(name, {
    app,
    containers,
    probes: side === 'nsprobe' ? ours : {},
    gates: side === 'nsprobe' ? Object.keys(ours).filter((type) => type !== 'liveness') : [],
    spec: { terminationGracePeriodSeconds: 30, initContainers, ...options.spec },
  });
  const events = async (reason: string) =>
    (await ns.events(name)).filter((event) => event.reason === reason && event.source?.component === side);
  return {
    name,
    app: await ns.app(pod),
    events,
    waitForEvent: (reason: string) => waitFor(reason, async () => (await events(reason))[0], { intervalMs: 400 }),
    /** Gives the state in which the first `app` container ended. */
    waitForEnd: () =>
      waitFor(
        `the app of ${name} to end`,
        async () => {
          const { state, lastState } = containerStatus(await ns.pod(name), 'app')!;
          return lastState?.terminated ?? state?.terminated;
        },
        { intervalMs: 250 },
      ),
  };
}
