import { Misconfigured, OverBudget } from '../net/failure.js';
import { formatEndpoint } from '../net/pod-transport.js';
import type { Probe } from '../spec/types.js';
import type { AttemptResult } from '../telemetry/metrics.js';
import { ForeignNetworkError } from '../transport/locate.js';
import { AgentError } from '../util/agent-error.js';
import type { Clock } from '../util/clock.js';
import { messageOf } from '../util/errors.js';
import { diagnose, diagnoseForKubelet } from './diagnose.js';
import type { PodAccess } from './node-parts.js';
import { proberFor } from './prober-for.js';
import type { SecretMemory } from './secret-prober.js';
import { SHARES } from './shares/limits.js';
import type { Permit, PodShare } from './shares/pod-share.js';
import type { AttemptRequest, Outcome, ProbeTarget } from './state/types.js';
import type { ProbeVerdict, RunProbe } from './verdict.js';

/** What listing a pod's sockets costs in the kernel, where it cannot be measured. */
const DIAGNOSIS_CPU_MS = 2;

export interface PodProberOptions {
  readonly access: PodAccess;
  readonly share: PodShare;
  readonly clock: Clock;
  readonly stalledMs: () => number;
  /** How many of the pod's probes divide its room for secrets. */
  readonly probesWithFiles: () => number;
  readonly onVerdict: (handler: string, result: AttemptResult, seconds: number) => void;
}

export interface ProberRequest extends AttemptRequest {
  /** The same object for as long as the probe names the same files. */
  readonly secretMemory?: SecretMemory;
}

interface TimedVerdict {
  readonly verdict: ProbeVerdict;
  readonly seconds: number;
}

/** The time is the app's, without any wait for the pod's share. */
export type TimedOutcome = Outcome & { readonly seconds?: number };

interface Prepared {
  readonly run: RunProbe;
  /** Its last attempt was large, so the next waits for its turn before it begins. */
  isLarge: boolean;
}

/** Makes one pod's attempts: inside its namespace, and within its share of the agent. */
export class PodProber {
  readonly #options: PodProberOptions;
  readonly #prepared = new WeakMap<ProbeTarget, Prepared>();

  constructor(options: PodProberOptions) {
    this.#options = options;
  }

  /** Gives undefined if the attempt was declined or called off before it began. Never rejects. */
  async attempt(request: ProberRequest, signal: AbortSignal): Promise<TimedOutcome | undefined> {
    try {
      const timed = await this.#runWithinShare(request, signal);
      return timed && { seconds: timed.seconds, ...(await this.#outcomeOf(timed.verdict, request)) };
    } catch (error) {
      const { message } = error as Error;
      if (error instanceof Misconfigured) return { result: 'misconfigured', reason: 'InvalidProbe', message };
      if (error instanceof ForeignNetworkError) return { result: 'misconfigured', reason: 'Unsupported', message };
      if (error instanceof AgentError) return { result: 'agent-error', error };
      const { stack } = error as Error;
      return { result: 'agent-error', error: Object.assign(new AgentError('internal', messageOf(error)), { stack }) };
    }
  }

  async #runWithinShare(request: ProberRequest, signal: AbortSignal): Promise<TimedVerdict | undefined> {
    const { target, isExtra } = request;
    const { share } = this.#options;
    const prepared = this.#prepared.get(target) ?? { run: await this.#proberFor(request), isLarge: false };
    this.#prepared.set(target, prepared);
    // Only one attempt per pod may exceed 64 KiB. A second is aborted and retried.
    for (;;) {
      const demand = { connections: socketsFor(target.probe), isLarge: prepared.isLarge };
      const permit = isExtra ? share.admitExtra(demand) : await share.admit(demand, signal);
      if (!permit) return undefined;
      // A connect that hangs cannot be called off, but holds nothing of the agent's.
      const release = (): void => permit.release();
      signal.addEventListener('abort', release);
      try {
        return await this.#run(prepared, target.probe, permit, signal);
      } catch (error) {
        if (!(error instanceof OverBudget)) throw error;
      } finally {
        prepared.isLarge = permit.isLarge;
        signal.removeEventListener('abort', release);
        release();
      }
    }
  }

  #proberFor({ target, secretMemory }: ProberRequest): Promise<RunProbe> {
    const { probe, podIPs, secretsContainerId = '' } = target;
    const { access, probesWithFiles } = this.#options;
    return proberFor(probe, podIPs, {
      memory: secretMemory,
      read: (path) => access.files.read(secretsContainerId, path),
      maxKeptBytes: () => SHARES.secretBytesPerPod / Math.max(probesWithFiles(), 1),
    });
  }

  async #run({ run }: Prepared, probe: Probe, meter: Permit, signal: AbortSignal): Promise<TimedVerdict> {
    const { access, clock, stalledMs, onVerdict } = this.#options;
    const transport = await access.network.enter();
    const began = clock.now();
    const verdict = await run({ transport, timeoutMs: probe.timeoutSeconds * 1000, signal, clock, stalledMs, meter });
    const seconds = (clock.now() - began) / 1000;
    onVerdict(probe.handler.kind, verdict.ok ? 'successful' : 'failed', seconds);
    return { verdict, seconds };
  }

  async #outcomeOf(verdict: ProbeVerdict, { target, wantsDiagnosis, isShadow }: AttemptRequest): Promise<Outcome> {
    const { access, share } = this.#options;
    const { network } = access;
    const message = describe(target.probe, verdict);
    if (verdict.ok) return { result: 'passed', message, warning: verdict.warning };
    void network.recheck();
    const isInDoubt = verdict.isInDoubt === true || verdict.kind === 'diverted';
    if (verdict.kind !== 'refused') return { result: 'failed', message, isInDoubt };

    if (wantsDiagnosis) share.addCpu(DIAGNOSIS_CPU_MS);
    const survey = wantsDiagnosis ? await network.survey() : undefined;
    const diagnosis =
      survey &&
      (isShadow ? diagnoseForKubelet(verdict.endpoint, survey) : diagnose(verdict.endpoint, survey, target.podIPs));
    const refusal = { address: verdict.endpoint.address, wasUnseen: !verdict.reachedApp, diagnosis };
    return { result: 'failed', message, refusal };
  }
}

function socketsFor({ handler, ipFamily }: Probe): number {
  // The socket of a bare TCP probe never leaves the helper.
  if (handler.kind === 'tcpSocket' && !handler.send && !handler.contains && !handler.tls) return 0;
  return ipFamily === 'Both' ? 2 : 1;
}

/** The address tried and the cause. */
function describe({ handler, ipFamily }: Probe, { endpoint, detail, ok }: ProbeVerdict): string {
  const text = `${handler.kind} ${formatEndpoint(endpoint)}: ${detail}`;
  if (ipFamily !== 'Both') return text;
  return ok ? `IPv4 and IPv6 passed: ${text}` : `${endpoint.address.includes(':') ? 'IPv6' : 'IPv4'} failed: ${text}`;
}
