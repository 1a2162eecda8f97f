import type { Parsed, Probe } from '../spec/types.js';
import type { AttemptRequest, Outcome, ProbeTarget } from './state/types.js';

interface Prober {
  attempt(request: AttemptRequest, signal: AbortSignal): Promise<Outcome | undefined>;
}

/** Makes a preStop hook's request from inside the pod, and gives the cause if it fails. `failed` led to the stop. */
export async function callHttpHook(
  hook: Parsed,
  failed: ProbeTarget,
  prober: Prober,
  signal: AbortSignal,
): Promise<string | undefined> {
  if ('problem' in hook) return hook.problem.message;
  const call = (probe: Probe): Promise<Outcome | undefined> =>
    prober.attempt({ target: { probe, podIPs: failed.podIPs }, isExtra: false, wantsDiagnosis: false }, signal);

  let outcome = await call(hook.probe);
  // An app that is probed on loopback is likely to have its hook there too.
  const { host } = failed.probe;
  if (outcome?.result === 'failed' && outcome.refusal && host && !hook.probe.host) {
    outcome = await call({ ...hook.probe, host });
  }
  if (outcome?.result === 'agent-error') return outcome.error.message;
  return outcome?.result === 'passed' ? undefined : outcome?.message;
}
