import { type FailureKind, Misconfigured, OverBudget, Paused } from '../net/failure.js';
import { type Endpoint, formatEndpoint } from '../net/pod-transport.js';
import { secretFilesOf } from '../probes/secrets.js';
import type { AttemptContext } from '../probes/types.js';
import type { Survey } from '../proc/net.js';
import type { Probe } from '../spec/types.js';
import type { AttemptResult } from '../telemetry/metrics.js';
import { ForeignNetworkError } from '../transport/locate.js';
import { AgentError } from '../util/agent-error.js';
import type { Clock } from '../util/clock.js';
import { messageOf } from '../util/errors.js';
import type { FailureCause } from '../util/failure-causes.js';
import { diagnose, diagnoseForKubelet, whyNotOnLocalhost } from './diagnose.js';
import type { PodAccess } from './node-parts.js';
import type { Preparer } from './preparer.js';
import type { ProbeMemory } from './probe-memory.js';
import type { Permit, PodShare } from './shares/pod-share.js';
import type { AttemptRequest, Outcome, ProbeTarget } from './state/types.js';
import type { ProbeVerdict, RunProbe } from './verdict.js';
import { Investigator } from './why/investigator.js';

/** What listing a pod's sockets costs in the kernel, where it cannot be measured. */
const DIAGNOSIS_CPU_MS = 2;

const CAUSES: Record<FailureKind, FailureCause> = {
  refused: 'refused',
  timeout: 'timeout',
  'hung-up': 'hung_up',
  diverted: 'diverted',
  'bad-answer': 'bad_answer',
};

export interface PodProberOptions {
  readonly access: PodAccess;
  readonly share: PodShare;
  readonly clock: Clock;
  readonly preparer: Preparer;
  readonly onHandling: () => void;
  readonly onVerdict: (handler: string, result: AttemptResult, seconds: number) => void;
  /** Not for an extra attempt, which is made because the app is likely not to be up yet. */
  readonly onFailure: (cause: FailureCause, isShadow: boolean) => void;
}

export interface ProberRequest extends AttemptRequest {
  /** Absent for a request that is made once, and names no file. */
  readonly memory?: ProbeMemory;
}

interface TimedVerdict {
  readonly verdict: ProbeVerdict;
  readonly seconds: number;
}

/** The time is the app's, without any wait for the pod's share. */
export type TimedOutcome = Outcome & { readonly seconds?: number };

/** What is known of one target from its last attempt. */
interface Known {
  readonly prepare: (context: AttemptContext) => Promise<RunProbe>;
  /** What it had to prepare for that attempt alone. */
  reservedBytes: number;
  /** Its last attempt was large, so the next waits for its turn before it begins. */
  isLarge: boolean;
}

/** Makes one pod's attempts: inside its namespace, and within its share of the agent. */
export class PodProber {
  readonly #options: PodProberOptions;
  readonly #known = new WeakMap<ProbeTarget, Known>();
  readonly #notesOnPasses = new WeakMap<ProbeTarget, string>();
  readonly #investigator: Investigator;

  constructor(options: PodProberOptions) {
    this.#options = options;
    this.#investigator = new Investigator(options.access.usage, options.share, options.clock);
  }

  /** Gives undefined if the attempt was declined or called off before it began. Never rejects. */
  async attempt(request: ProberRequest, signal: AbortSignal): Promise<TimedOutcome | undefined> {
    try {
      const timed = await this.#runWithinShare(request, signal);
      if (!timed) return undefined;
      const { verdict, seconds } = timed;
      const message = describe(request.target.probe, verdict);
      const investigated = this.#investigator.onVerdict(request, verdict);
      if (!verdict.ok) {
        const finding = await investigated;
        if (!request.isExtra)
          this.#options.onFailure(finding?.cause ?? CAUSES[verdict.kind], request.isShadow ?? false);
        return { seconds, ...(await this.#failureOf(verdict, message, request, finding?.sentence)) };
      }
      const note = request.isShadow ? await this.#noteOnPass(request.target, verdict.endpoint) : '';
      const usedShare = Math.min(verdict.appMs / (request.target.probe.timeoutSeconds * 1000), 1);
      return { result: 'passed', message: message + note, warning: verdict.warning, usedShare, seconds };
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
    const known = this.#known.get(target) ?? {
      prepare: await this.#sourceOf(request),
      isLarge: false,
      reservedBytes: 0,
    };
    this.#known.set(target, known);
    // An attempt that turns out to need more memory than it asked for is aborted, and waits for that much.
    for (;;) {
      const demand = { connections: socketsFor(target.probe), isLarge: known.isLarge, bytes: known.reservedBytes };
      const permit = isExtra ? share.admitExtra(demand) : await share.admit(demand, signal);
      if (!permit) return undefined;
      try {
        this.#investigator.onAttemptBegan(request);
        return await this.#run(known, target.probe, permit, signal);
      } catch (error) {
        if (!(error instanceof OverBudget)) throw error;
      } finally {
        known.isLarge = permit.isLarge;
        known.reservedBytes = permit.reservedBytes;
        permit.release();
      }
    }
  }

  async #sourceOf({ target, memory }: ProberRequest): Promise<Known['prepare']> {
    const { access, preparer } = this.#options;
    const paths = secretFilesOf(target.probe.handler);
    if (paths.length === 0 || !memory) return (context) => preparer.proberFor(target, memory, context);
    const { SecretProber } = await import('./secret-prober.js');
    const { run } = new SecretProber({
      memory,
      paths,
      read: (path) => access.files.read(target.secretsContainerId ?? '', path),
      prepare: (version, context) => preparer.proberFor(target, memory, context, version),
    });
    return () => Promise.resolve(run);
  }

  async #run({ prepare }: Known, probe: Probe, meter: Permit, signal: AbortSignal): Promise<TimedVerdict> {
    const { access, clock, onHandling, onVerdict } = this.#options;
    const transport = await access.network.enter();
    const context = { transport, timeoutMs: probe.timeoutSeconds * 1000, signal, clock, meter, onHandling };
    const run = await prepare(context);
    const began = clock.now();
    const verdict = await run(context).catch(async (error: unknown) => {
      // A server that has gone needs no sparing, and must not stay True.
      if (!(error instanceof Paused) || (await this.#mayListenOn(probe.port))) throw error;
      error.resume();
      return run(context);
    });
    const seconds = (clock.now() - began) / 1000;
    onVerdict(probe.handler.kind, verdict.ok ? 'successful' : 'failed', seconds);
    return { verdict, seconds };
  }

  async #failureOf(
    verdict: ProbeVerdict & { ok: false },
    message: string,
    request: AttemptRequest,
    cause: string | undefined,
  ): Promise<Outcome> {
    const { target, wantsDiagnosis, isShadow, isExtra } = request;
    void this.#options.access.network.recheck();
    const isInDoubt = verdict.isInDoubt === true || verdict.kind === 'diverted';
    if (verdict.kind === 'timeout') {
      return { result: 'failed', message: cause ? `${message}; ${cause}` : message, timeout: { cause }, isInDoubt };
    }
    if (verdict.kind !== 'refused') return { result: 'failed', message, isInDoubt };

    // A namespace's label sends every probe to localhost, and an app that binds only its pod's IP is not broken.
    const mayStopForLocalhost = target.probe.type !== 'readiness' && target.probe.host === 'localhost' && !isExtra;
    const survey = wantsDiagnosis || mayStopForLocalhost ? await this.#survey() : undefined;
    const listensElsewhere = mayStopForLocalhost && survey && whyNotOnLocalhost(verdict.endpoint.port, survey);
    const diagnosis =
      survey &&
      (isShadow ? diagnoseForKubelet(verdict.endpoint, survey) : diagnose(verdict.endpoint, survey, target.podIPs));
    const refusal = { address: verdict.endpoint.address, wasUnseen: !verdict.reachedApp, diagnosis };
    return { result: 'failed', message, refusal, isInDoubt: Boolean(listensElsewhere) };
  }

  /** Tells `nsprobe plan` if a shadow of the pod's IP would fail on localhost. It looks once, at the first pass. */
  async #noteOnPass(target: ProbeTarget, { port }: Endpoint): Promise<string> {
    if (!target.probe.host && !this.#notesOnPasses.has(target)) {
      const survey = await this.#survey();
      const why = survey && whyNotOnLocalhost(port, survey);
      this.#notesOnPasses.set(target, why ? `; ${why}` : '');
    }
    return this.#notesOnPasses.get(target) ?? '';
  }

  async #mayListenOn(port: number): Promise<boolean> {
    return (await this.#survey())?.listeners.some((listener) => listener.port === port) ?? true;
  }

  #survey(): Promise<Survey | undefined> {
    this.#options.share.addCpu(DIAGNOSIS_CPU_MS);
    return this.#options.access.network.survey();
  }
}

function socketsFor({ handler, ipFamily }: Probe): number {
  // A bare TCP probe carries no byte.
  if (handler.kind === 'tcpSocket' && !handler.send && !handler.contains && !handler.tls) return 0;
  return ipFamily === 'Both' ? 2 : 1;
}

/** The address tried and the cause. */
function describe({ handler, ipFamily }: Probe, { endpoint, detail, ok }: ProbeVerdict): string {
  const text = `${handler.kind} ${formatEndpoint(endpoint)}: ${detail}`;
  if (ipFamily !== 'Both') return text;
  return ok ? `IPv4 and IPv6 passed: ${text}` : `${endpoint.address.includes(':') ? 'IPv6' : 'IPv4'} failed: ${text}`;
}
