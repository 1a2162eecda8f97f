import { Misconfigured } from '../net/failure.js';
import { prepare } from '../probes/index.js';
import type { Secrets } from '../probes/secrets.js';
import type { AttemptContext, Prober } from '../probes/types.js';
import { targetsOf } from '../spec/targets.js';
import type { Probe } from '../spec/types.js';
import type { ProbeVerdict, RunProbe } from './verdict.js';

/** One prober for all of a probe's addresses. It gives the first failure, if there is one. */
export async function proberFor(probe: Probe, podIPs: readonly string[], secrets: Secrets): Promise<RunProbe> {
  const targets = targetsOf(probe, podIPs);
  const [first, second] = await Promise.all(targets.map((target) => prepare(probe.handler, target, secrets)));
  if (!first) throw new Misconfigured('the pod has no IP of the family that the probe asks for: remove ipFamily');
  return second ? (context) => both(first, second, context) : first;
}

async function both(ipv4: Prober, ipv6: Prober, context: AttemptContext): Promise<ProbeVerdict> {
  // Both must settle, so that attempts never overlap.
  const settled = await Promise.allSettled([ipv4(context), ipv6(context)]);
  const verdicts = settled.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []));
  const failure = verdicts.find(({ ok }) => !ok);
  // A failure at one address is the verdict, even if the agent could not try the other.
  if (failure) return { ...failure, reachedApp: verdicts.some((each) => each.ok || each.kind !== 'refused') };
  const [ofIpv4, ofIpv6] = settled;
  if (ofIpv4.status === 'rejected') throw ofIpv4.reason;
  if (ofIpv6.status === 'rejected') throw ofIpv6.reason;
  const appMs = Math.max(...verdicts.map((each) => (each.ok ? each.appMs : 0)));
  return ofIpv6.value.ok ? { ...ofIpv6.value, appMs } : ofIpv6.value;
}
