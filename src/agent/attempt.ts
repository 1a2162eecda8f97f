import { formatEndpoint } from '../pod-transport.js';
import { REFUSED } from '../probes/failure.js';
import { prepare } from '../probes/index.js';
import type { AttemptContext, Prober, Verdict } from '../probes/types.js';
import { targetsOf } from '../spec/targets.js';
import type { Probe } from '../spec/types.js';

/** One prober for all of a probe's addresses. It gives the first failure, if there is one. */
export async function proberFor(probe: Probe, podIPs: readonly string[]): Promise<Prober> {
  const [first, second] = await Promise.all(targetsOf(probe, podIPs).map((target) => prepare(probe.handler, target)));
  if (!first) throw new Error('the pod has no IP');
  return second ? (context) => both(first, second, context) : first;
}

async function both(ipv4: Prober, ipv6: Prober, context: AttemptContext): Promise<Verdict> {
  // Both must settle, so that attempts never overlap.
  const settled = await Promise.allSettled([ipv4(context), ipv6(context)]);
  const [first, second] = settled.map((outcome) => {
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }) as [Verdict, Verdict];
  const [worse, other] = first.ok ? [second, first] : [first, second];
  if (worse.ok) return worse;
  // The app saw the other family's attempt, so this is no refusal that fast start may repeat freely.
  return worse.kind === 'refused' && (other.ok || other.kind !== 'refused') ? { ...worse, kind: 'other' } : worse;
}

/** The address tried and the cause. */
export function describe({ handler, ipFamily }: Probe, verdict: Verdict): string {
  const { endpoint, detail, ok } = verdict;
  const text = `${handler.kind} ${formatEndpoint(endpoint)}: ${detail}`;
  if (ipFamily !== 'Both') return text;
  return ok ? `IPv4 and IPv6 passed: ${text}` : `${endpoint.address.includes(':') ? 'IPv6' : 'IPv4'} failed: ${text}`;
}

export function wasRefused(verdict: Verdict): boolean {
  return !verdict.ok && verdict.detail === REFUSED;
}
