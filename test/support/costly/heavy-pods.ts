// Valid pods that are costly for what they hold, whatever their servers reply: their spec, or the files that it names.
import type { V1Container } from '@kubernetes/client-node';
import type { Cluster } from '../cluster/cluster.js';
import { TEST_IMAGE } from '../cluster/images/test-image.js';
import type { Namespace } from '../cluster/namespace.js';
import { NODE_NAME } from '../cluster/node/addresses.js';
import { appContainer, condition, type PodOptions } from '../cluster/pods.js';
import { oversizedDsaKey, pem } from '../probes/der.js';
import { makeKeys } from '../probes/keys.js';

const SECRET = 'heavy-files';
const PORT = 8080;
const LISTEN = [`0.0.0.0:${PORT}`, `[::]:${PORT}`];
const MAX_PROBES = 16;
const MAX_GATES = 64;
const CHAIN_BYTES = 15_000;

const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const allProbes = (make: (index: number) => object | string) =>
  Object.fromEntries(times(MAX_PROBES, (i) => [`p${i}`, make(i)]));

/** Makes the Secret that these pods mount. Call it once for a namespace, before creating any of them there. */
export async function createHeavyFiles({ api }: Cluster, ns: Namespace): Promise<void> {
  const { key, cert } = await makeKeys('ec');
  const stringData = {
    'key.pem': key,
    'cert.pem': cert,
    'chain.pem': cert.repeat(Math.floor(CHAIN_BYTES / cert.length)),
    'dsa.pem': pem('PRIVATE KEY', oversizedDsaKey()),
    value: 'v'.repeat(65_000),
  };
  await api.post(`${ns.path}/secrets`, { metadata: { name: SECRET }, stringData });
}

function withFiles(probes: PodOptions['probes']): PodOptions {
  return {
    probes,
    app: { listen: LISTEN, volumeMounts: [{ name: SECRET, mountPath: '/run/nsprobe' }] },
    spec: { volumes: [{ name: SECRET, secret: { secretName: SECRET } }] },
  };
}

/** A 44 KB DSA key, which takes OpenSSL minutes to parse. */
function dsaKey(): PodOptions {
  return withFiles({ p0: { tcpSocket: { port: PORT }, tls: { certFile: 'cert.pem', keyFile: 'dsa.pem' } } });
}

/** One 65 KB file, 60 times in each request, for two addresses of each of 16 probes. */
function repeatedValueFile(): PodOptions {
  const httpHeaders = times(60, (i) => ({ name: `x-${i}`, valueFile: 'value' }));
  return withFiles(allProbes(() => ({ httpGet: { port: PORT, httpHeaders }, ipFamily: 'Both', periodSeconds: 1 })));
}

/** Small enough for the agent to keep what OpenSSL makes of it, for each probe. */
function longChain(): PodOptions {
  const tls = { certFile: 'chain.pem', keyFile: 'key.pem' };
  return withFiles(allProbes(() => ({ httpGet: { port: PORT, scheme: 'HTTPS' }, tls, periodSeconds: 60 })));
}

/** A request must escape each byte of the path. */
function longPath(): PodOptions {
  const httpGet = (index: number) => ({ port: PORT, path: `/${index}/${'a^'.repeat(7500)}` });
  return {
    app: { listen: LISTEN },
    probes: allProbes((index) => ({ httpGet: httpGet(index), ipFamily: 'Both', periodSeconds: 60 })),
  };
}

/**
 * Each of its gates follows every container. Kubelet would spend minutes on admitting it, and do nothing else
 * meanwhile. So it poses as a static pod's mirror, which kubelet only tries to delete, and a finalizer keeps it.
 */
function manyContainers(): PodOptions {
  return {
    containers: times(12_000, (i) => ({ name: `c${i}`, image: 'i' })),
    probes: allProbes(() => ({ tcpSocket: { port: PORT } })),
    gates: times(MAX_GATES, (i) => `p${i}`),
    metadata: { annotations: { 'kubernetes.io/config.mirror': 'none' }, finalizers: ['example.com/keep'] },
    spec: { nodeName: NODE_NAME },
  };
}

/** For the webhook, which has 48 probes to try to move. The API server allows 256 KiB of annotations. */
function manyAnnotations(): PodOptions {
  const letters = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
  const keyOf = (index: number) =>
    times(3, (place) => letters[Math.floor(index / letters.length ** place) % letters.length]).join('');
  const probe = { tcpSocket: { port: PORT }, failureThreshold: 100 };
  const probes = { readinessProbe: probe, livenessProbe: probe, startupProbe: probe };
  const idle = (index: number): V1Container => ({ name: `c${index}`, image: TEST_IMAGE, ...probes });
  return {
    containers: [appContainer({ listen: LISTEN, ...probes }), ...times(15, idle)],
    // The API server looks through the annotations for one of ours, at a cost of its own. Blank ones cut that short.
    probes: Object.fromEntries(times(100, (i) => [`blank${i}`, ''])),
    gates: [],
    labels: { 'nsprobe.io/takeover': 'enabled' },
    metadata: { annotations: Object.fromEntries(times(60_000, (index) => [keyOf(index), 'v'])) },
  };
}

/** Those that name files need `createHeavyFiles`. */
export const HEAVY_PODS = {
  'dsa-key': dsaKey,
  'repeated-value-file': repeatedValueFile,
  'long-chain': longChain,
  'long-path': longPath,
  'many-containers': manyContainers,
  'many-annotations': manyAnnotations,
} satisfies Record<string, () => PodOptions>;

export type HeavyKind = keyof typeof HEAVY_PODS;

/**
 * The runtime copies a new pod's annotations, and fails to list its pods once they come to 16 MiB. So long paths are
 * added to pods that run already.
 */
export async function createHeavyPods(ns: Namespace, pods: { name: string; kind: HeavyKind }[]): Promise<void> {
  const edits = [];
  for (const { name, kind } of pods) {
    const { probes = {}, ...rest } = HEAVY_PODS[kind]();
    if (kind === 'long-path') edits.push({ name, probes });
    await ns.createPod(name, { ...rest, probes: kind === 'long-path' ? allProbes(() => '') : probes });
  }
  for (const { name } of edits) {
    await ns.waitForPod(name, 'to run', ({ status }) => status!.phase === 'Running', { timeoutMs: 300_000 });
  }
  for (const { name, probes } of edits) await ns.setProbes(name, probes);
}

/** The agent may run a costly pod's probes, or delay or refuse them with an Event. */
export async function isAnswered(ns: Namespace, name: string): Promise<boolean> {
  const pod = await ns.pod(name);
  // That reason is from before a pod's annotations were added.
  const isAnswer = (reason?: string) => reason !== undefined && reason !== 'ProbeNotDefined';
  const gates = pod.spec!.readinessGates;
  if (gates?.every(({ conditionType }) => isAnswer(condition(pod, conditionType)?.reason))) return true;
  return (await ns.events(name)).some(({ source, reason }) => source?.component === 'nsprobe' && isAnswer(reason));
}
