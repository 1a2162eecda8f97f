// Valid pods at the corners of all the limits at once.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { LIMITS } from '../../src/spec/limits.js';
import { probeAnnotations } from '../support/cluster/pods.js';
import { bulkOf, SECRET, times } from './bulk.js';
import type { Role, Shape } from './shape.js';

/** Etcd stores an object of 1.5 MiB at most. */
export const MAX_POD_BYTES = 1_500_000;
/** Of the API server's 256 KiB, some are left for the probes that the webhook moves. */
const MAX_ANNOTATION_BYTES = 250_000;
const MAX_HEADERS = 60;
const MAX_PATH_LENGTH = 14_000;
const MAX_FILE_BYTES = 65_000;
const MAX_CHAIN_BYTES = 15_000;
/** With both families, a pod's probes then make all the attempts that it may. */
const PERIOD_SECONDS = (2 * LIMITS.probesPerPod) / LIMITS.attemptsPerSecond;

export interface Keys {
  readonly key: string;
  readonly cert: string;
}

export interface Corner {
  readonly shape: Shape;
  readonly pod: V1Pod;
  /** By path beneath /run/nsprobe. */
  readonly files: Record<string, string>;
  /** Each probe must read and send its files, so they count once for each. */
  readonly fileBytes: number;
  /** The containers that run in any shape. */
  readonly apps: readonly string[];
}

/** A limit, at the pod's scale. */
type Scaled = (limit: number) => number;

/**
 * At scale 1, the pod is at each of nsprobe's limits and has about `podBytes`. At a smaller scale everything shrinks
 * together, so a cost that follows the product of any two parts shrinks faster than the pod.
 */
export function cornerOf(shape: Shape, scale: number, podBytes: number, keys: Keys): Corner {
  const scaled: Scaled = (limit) => Math.max(Math.round(limit * scale), 1);
  const { fields, files } = fillingOf(shape, scaled, keys);
  const count = scaled(LIMITS.probesPerPod);
  const probes = times(count, (i) => [`p${i}`, probeOf(shape, shape.roles[i % 2]!, fields)] as const);
  const apps = times(count, appOf);
  const pod: V1Pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'corner', annotations: probeAnnotations(Object.fromEntries(probes)) },
    spec: {
      containers: [...apps],
      readinessGates: times(scaled(LIMITS.gatesPerPod), (i) => ({ conditionType: `nsprobe.io/p${i}` })),
      volumes: [{ name: 'files', secret: { secretName: 'files' } }],
    },
  };
  addBulk(pod, shape, scale, podBytes, fullAnnotationBytes(shape, keys));
  const fileBytes = count * Object.values(files).join('').length;
  return { shape, pod, files, fileBytes, apps: apps.map(({ name }) => name) };
}

function addBulk(pod: V1Pod, { shares }: Shape, scale: number, podBytes: number, probeBytes: number): void {
  // An annotation is longer in JSON than the API server counts it.
  const annotationBytes = Math.min(MAX_ANNOTATION_BYTES - probeBytes, podBytes / 2);
  for (const [name, share] of shares) {
    const { bytesEach, isAnnotation, add } = bulkOf(name);
    const room = isAnnotation ? annotationBytes : Math.max(podBytes - probeBytes, podBytes / 2);
    add(pod, Math.floor((room * share * scale) / bytesEach));
  }
}

/** What the probes take of the annotations at scale 1. */
function fullAnnotationBytes(shape: Shape, keys: Keys): number {
  const { fields } = fillingOf(shape, (limit) => limit, keys);
  return LIMITS.probesPerPod * JSON.stringify(probeOf(shape, 'liveness', fields)).length;
}

/** `fields` go inside `httpGet`. */
function fillingOf(shape: Shape, scaled: Scaled, keys: Keys): { fields: object; files: Record<string, string> } {
  const sized: Scaled = shape.doesFillingGrow ? scaled : (limit) => limit;
  const headers = (count: number, make: (index: number) => object) => ({
    httpHeaders: times(count, (i) => ({ name: `x-${i}`, ...make(i) })),
  });
  const fileName = (index: number) => `files/f${index % LIMITS.filesPerProbe}`;
  switch (shape.filling) {
    case 'nothing':
      return { fields: {}, files: {} };
    case 'headers':
      return { fields: headers(sized(MAX_HEADERS), () => ({ value: 'v'.repeat(20) })), files: {} };
    case 'path':
      return { fields: { path: `/${'^'.repeat(sized(MAX_PATH_LENGTH))}` }, files: {} };
    case 'files': {
      // One large file, and small ones up to the limit.
      const contentOf = (index: number) => 'v'.repeat(index === 0 ? sized(MAX_FILE_BYTES) : 10);
      const files = Object.fromEntries(times(LIMITS.filesPerProbe, (i) => [fileName(i), contentOf(i)]));
      return { fields: headers(scaled(MAX_HEADERS), (i) => ({ valueFile: fileName(i) })), files };
    }
    case 'chain': {
      const chain = keys.cert.repeat(sized(Math.floor(MAX_CHAIN_BYTES / keys.cert.length)));
      const tls = { certFile: 'files/chain', keyFile: 'files/key' };
      return { fields: { scheme: 'HTTPS', tls }, files: { [tls.certFile]: chain, [tls.keyFile]: keys.key } };
    }
  }
}

function probeOf({ ipFamily }: Shape, role: Role, fields: object): object {
  // No container declares port 8080, so a probe of it that names none follows them all.
  const port = { 'by port name': 'web0', mistaken: 'absent' }[role as string] ?? 8080;
  const stops = role === 'liveness' || role === 'startup';
  const common = { httpGet: { port, ...fields }, ipFamily, periodSeconds: PERIOD_SECONDS };
  return stops ? { ...common, type: role, container: 'app0' } : common;
}

/** It has all that the webhook can move: probes of each type, a command with a password, and a hook. */
function appOf(index: number): V1Container {
  const httpGet = () => ({ port: `web${index}` });
  const curl = `curl -f -u "probe:$PASSWORD" -H "X-Key: $(cat /run/nsprobe/files/f0)" localhost:${9000 + index}/`;
  return {
    name: `app${index}`,
    image: 'i',
    ports: [{ name: `web${index}`, containerPort: 9000 + index }],
    env: [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: SECRET, key: 'password' } } }],
    volumeMounts: [{ name: 'files', mountPath: '/run/nsprobe/files' }],
    readinessProbe: { exec: { command: ['sh', '-c', curl] } },
    livenessProbe: { httpGet: httpGet() },
    startupProbe: { httpGet: httpGet() },
    lifecycle: { preStop: { httpGet: httpGet() } },
  };
}
