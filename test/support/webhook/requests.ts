// Admission requests as the API server sends them, for the webhook's tests and its benchmark.
import type { V1Container, V1Pod } from '@kubernetes/client-node';

const DEFAULTS = { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };
export const HTTP = { httpGet: { path: '/healthz', port: 'http', scheme: 'HTTP' }, ...DEFAULTS };

/** An ordinary container, with all three probes and a hook. */
export const WEB: V1Container = {
  name: 'web',
  image: 'web:1',
  ports: [{ name: 'http', containerPort: 8080, protocol: 'TCP' }],
  readinessProbe: HTTP,
  livenessProbe: HTTP,
  startupProbe: { ...HTTP, failureThreshold: 30 },
  lifecycle: { preStop: { sleep: { seconds: 5 } } },
};

export function podWith(mode: string | undefined, containers = [WEB], spec: object = {}): V1Pod {
  const labels = mode === undefined ? undefined : { 'nsprobe.io/takeover': mode };
  return { metadata: { generateName: 'web-', labels }, spec: { containers, restartPolicy: 'Always', ...spec } };
}

export function requestFor(object: unknown, namespace = 'shop') {
  return { uid: 'a-uid', kind: { kind: 'Pod' }, operation: 'CREATE', namespace, object: object as V1Pod };
}

export function reviewOf(pod: V1Pod): string {
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: requestFor(pod) });
}
