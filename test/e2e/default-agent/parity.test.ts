// Gives the same probes and servers to the real kubelet and to nsprobe, and compares verdicts and requests.
import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  cluster,
  condition,
  describeCluster,
  Metrics,
  TEST_IMAGE,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { NODE_NAME } from '../../support/cluster/node/addresses.js';
import { type Case, CASES, passes, timesOut, withoutVersion } from '../../support/probes/cases.js';
import { hasShortTimeout, probeOf, REPORT_PORT, serversImage } from '../../support/probes/parity.js';
import type { PodPlan } from '../../support/probes/parity-pod.js';

/** The most probes that nsprobe runs in a pod. */
const CASES_PER_POD = 16;

/** Kubelet runs two cases a container: one as its readiness probe, and one as a liveness probe that never acts. */
const SLOTS = CASES.map((sample, index) => ({
  ...sample,
  index,
  pod: `cases-${Math.floor(index / CASES_PER_POD)}`,
  container: `c${Math.floor((index % CASES_PER_POD) / 2)}`,
  probeType: index % 2 ? 'Liveness' : 'Readiness',
  // Each has its own copy of the server, so that their requests can be told apart.
  kubeletPort: 8000 + index,
  nsprobePort: 9000 + index,
}));
type Slot = (typeof SLOTS)[number];
const PODS = [...new Set(SLOTS.map(({ pod }) => pod))];

const reasonFor = (sample: Case) => (passes(sample) ? 'ProbeSucceeded' : 'ProbeFailed');

function podOptions(pod: string, image: string) {
  const slots = SLOTS.filter((slot) => slot.pod === pod);
  const servers = slots.flatMap(({ index, ...slot }) =>
    [slot.kubeletPort, slot.nsprobePort].map((port) => ({ index, port })),
  );
  const kubeletProbe = (slot?: Slot) => slot && { ...probeOf(slot, slot.kubeletPort), failureThreshold: 1_000_000 };
  const containers = [...new Set(slots.map(({ container }) => container))].map((name) => {
    const [readiness, liveness] = slots.filter(({ container }) => container === name);
    return { name, image: TEST_IMAGE, readinessProbe: kubeletProbe(readiness), livenessProbe: kubeletProbe(liveness) };
  });
  const probes = slots.map(
    (slot) =>
      [`case-${slot.index}`, { ...probeOf(slot, slot.nsprobePort), failureThreshold: 1, container: 'c0' }] as const,
  );
  // The other containers wait for this sidecar, so no attempt can fail for coming before its server.
  const sidecar = {
    name: 'servers',
    image,
    command: ['node24', '/servers.mjs', JSON.stringify({ reportPort: REPORT_PORT, servers } satisfies PodPlan)],
    restartPolicy: 'Always',
    // Without a request the servers are the first to starve on a busy machine.
    resources: { requests: { cpu: '80m' } },
    startupProbe: { tcpSocket: { port: REPORT_PORT }, periodSeconds: 1, failureThreshold: 200 },
  };
  return { containers, probes: Object.fromEntries(probes), spec: { initContainers: [sidecar] } };
}

const KUBELET = `/api/v1/nodes/${NODE_NAME}/proxy`;
const setKubeletVerbosity = (level: number) =>
  cluster.kubectl(['replace', '--raw', `${KUBELET}/debug/flags/v`, '-f', '-'], String(level));

describeCluster('parity with kubelet', () => {
  const ns = useNamespace('parity');
  const requests: Partial<Record<number, string[]>> = {};
  let counters: Metrics;
  let errorLines: string[];
  let pods: V1Pod[];

  /** Every outcome that kubelet has had. It counts passes and failures, and only logs what it discards, at level 1. */
  function kubeletOutcomes({ pod, container, probeType }: Slot): string[] {
    const labels = { namespace: ns.name, pod, container, probe_type: probeType };
    const counted = (result: string) => counters.sum('prober_probe_total', { ...labels, result }) > 0;
    const marks = [`pod="${ns.name}/${pod}"`, `containerName="${container}"`, `probeType="${probeType}"`];
    const discarded = errorLines.some((line) => marks.every((mark) => line.includes(mark)));
    const seen = { pass: counted('successful'), fail: counted('failed'), discarded };
    return Object.entries(seen).flatMap(([outcome, isSeen]) => (isSeen ? [outcome] : []));
  }

  const podOf = (slot: Slot) => pods.find(({ metadata }) => metadata!.name === slot.pod)!;
  const conditionOf = (slot: Slot) => condition(podOf(slot), `nsprobe.io/case-${slot.index}`);

  function requestsTo(port: number): string[] {
    return requests[port]!.map((request) => withoutVersion(request).replaceAll(`:${port}`, ':PORT'));
  }

  async function allAsExpected(): Promise<boolean> {
    counters = new Metrics(await cluster.api.text('GET', `${KUBELET}/metrics/probes`));
    errorLines = cluster.node
      .log('kubelet')
      .split('\n')
      .filter((line) => line.includes('Probe errored'));
    pods = await ns.pods();
    return SLOTS.every(
      (slot) => kubeletOutcomes(slot).includes(slot.kubelet) && conditionOf(slot)?.reason === reasonFor(slot),
    );
  }

  beforeAll(async () => {
    const [image] = await Promise.all([serversImage(), cluster.agent.deploy()]);
    await setKubeletVerbosity(1);
    await Promise.all(PODS.map((pod) => ns.createPod(pod, podOptions(pod, image))));
    // If time runs out, the tests below say which cases differ.
    await waitFor('every verdict', allAsExpected, { timeoutMs: 180_000, intervalMs: 1000 }).catch(console.error);
    for (const { status } of pods) {
      Object.assign(requests, JSON.parse((await cluster.node.http(`http://${status!.podIP!}:${REPORT_PORT}/`)).body));
    }
  }, 400_000);
  afterAll(() => setKubeletVerbosity(0));

  it.each(SLOTS)('$name', (slot) => {
    const outcomes = kubeletOutcomes(slot);
    // A busy machine can add a failure to any case, through kubelet's own TLS timeout, but never a pass.
    expect(outcomes).toContain(slot.kubelet);
    expect(outcomes.includes('pass')).toBe(slot.kubelet === 'pass');
    expect(conditionOf(slot)).toMatchObject({ reason: reasonFor(slot) });
    if (!hasShortTimeout(slot)) expect(conditionOf(slot)!.message ?? '').not.toContain('timed out');

    if (slot.request) expect(requestsTo(slot.kubeletPort)).not.toEqual([]);
    if (!slot.nsprobe && !timesOut(slot)) expect(requestsTo(slot.nsprobePort)).toEqual(requestsTo(slot.kubeletPort));
  });

  // A pod's own probes take all its places, so they are removed first.
  describe('in shadow', () => {
    const shadowOf = (slot: Slot) =>
      condition(podOf(slot), `nsprobe.io/shadow-${slot.probeType === 'Liveness' ? 'live' : 'ready'}-${slot.container}`);
    // With kubelet's threshold of a million, a shadow that fails stays Starting.
    const hasAnswer = (slot: Slot) => /^(httpGet|tcpSocket|grpc) /.test(shadowOf(slot)?.message ?? '');

    beforeAll(async () => {
      for (const pod of PODS) {
        const own = SLOTS.filter((slot) => slot.pod === pod).map(({ index }) => [`case-${index}`, null] as const);
        await ns.setProbes(pod, Object.fromEntries(own));
      }
      await cluster.agent.deploy({ args: [`--shadow-namespaces=${ns.name}`] });
      const settled = async () => {
        pods = await ns.pods();
        return SLOTS.every((slot) => hasAnswer(slot) && (shadowOf(slot)!.status === 'True') === passes(slot));
      };
      await waitFor('every shadow', settled, { timeoutMs: 120_000, intervalMs: 1000 }).catch(console.error);
    });

    it('agrees with kubelet but for the documented differences', () => {
      expect(SLOTS.filter((slot) => !hasAnswer(slot)).map(({ name }) => name)).toEqual([]);
      const differing = SLOTS.filter((slot) => (shadowOf(slot)!.status === 'True') !== (slot.kubelet === 'pass'));
      const documented = SLOTS.filter((slot) => passes(slot) !== (slot.kubelet === 'pass'));
      expect(differing.map(({ name }) => name)).toEqual(documented.map(({ name }) => name));
    });
  });
});
