import type { V1Container, V1ObjectMeta, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { TEST_IMAGE } from './images/test-image.js';
import type { AppMode } from './test-app.js';

/** Where each pod has the folder of the test apps' control sockets. */
export const CONTROL_MOUNT = { name: 'app-control', mountPath: '/control' };

export interface AppOptions extends Partial<V1Container> {
  /** Such as `['0.0.0.0:80', '[::1]:8080']`; default `['127.0.0.1:8080']`. `[::]` is IPv6 only. */
  listen?: string[];
  mode?: AppMode;
  /** How long after its start the app opens its ports. */
  listenAfterMs?: number;
  /** More of app.c's flags. */
  flags?: string[];
}

export interface PodOptions {
  /** Annotations by name without `nsprobe.io/`: text as it is, or an object to write as JSON. */
  probes?: Record<string, string | object>;
  /** Readiness gates by name without `nsprobe.io/`. Default: one for each probe. */
  gates?: string[];
  /** The only container, unless `containers` is given. */
  app?: AppOptions;
  containers?: V1Container[];
  labels?: Record<string, string>;
  metadata?: Partial<V1ObjectMeta>;
  spec?: Partial<V1PodSpec>;
}

/** A container that runs the test app, named `app` by default. Its image also has busybox. */
export function appContainer(options: AppOptions = {}): V1Container {
  const {
    listen = ['127.0.0.1:8080'],
    mode = 'ok',
    listenAfterMs = 0,
    flags = [],
    name = 'app',
    ...container
  } = options;
  const endpoints = listen.flatMap((endpoint) => /^\[?(.*?)\]?:(\d+)$/.exec(endpoint)!.slice(1));
  const control = `${CONTROL_MOUNT.mountPath}/$(POD_UID).${name}`;
  return {
    name,
    image: TEST_IMAGE,
    command: ['app', '-c', control, '-m', mode, '-d', String(listenAfterMs), ...flags, ...endpoints],
    ...container,
    env: [{ name: 'POD_UID', valueFrom: { fieldRef: { fieldPath: 'metadata.uid' } } }, ...(container.env ?? [])],
    volumeMounts: [CONTROL_MOUNT, ...(container.volumeMounts ?? [])],
  };
}

export function probeAnnotations<T extends string | object | null>(probes: Record<string, T>) {
  return Object.fromEntries(
    Object.entries(probes).map(([name, probe]) => [
      `nsprobe.io/${name}`,
      typeof probe === 'object' && probe !== null ? JSON.stringify(probe) : probe,
    ]),
  ) as Record<string, string>;
}

/** A pod's manifest. `controlFolder` is the host's side of CONTROL_MOUNT. */
export function buildPod(name: string, controlFolder: string, options: PodOptions): V1Pod {
  const { probes = {}, gates = Object.keys(probes), metadata, spec } = options;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      labels: options.labels,
      ...metadata,
      annotations: { ...probeAnnotations(probes), ...metadata?.annotations },
    },
    spec: {
      containers: options.containers ?? [appContainer(options.app)],
      readinessGates: gates.map((gate) => ({ conditionType: `nsprobe.io/${gate}` })),
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: 1,
      ...spec,
      volumes: [{ name: CONTROL_MOUNT.name, hostPath: { path: controlFolder } }, ...(spec?.volumes ?? [])],
    },
  };
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastProbeTime?: string | null;
  lastTransitionTime?: string;
}

/** `type` is in full, such as `Ready` or `nsprobe.io/ready`. */
export function condition(pod: V1Pod, type: string): Condition | undefined {
  return (pod.status?.conditions as Condition[] | undefined)?.find((each) => each.type === type);
}

export function isReady(pod: V1Pod): boolean {
  return condition(pod, 'Ready')?.status === 'True';
}

/** The status of a container or sidecar; by default, of the first container. */
export function containerStatus(pod: V1Pod, name = pod.spec?.containers[0]?.name) {
  const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  return [...containerStatuses, ...initContainerStatuses].find((status) => status.name === name);
}
