import { diagnose } from '../../agent/diagnose.js';
import { proberFor } from '../../agent/prober-for.js';
import type { OneOf } from '../../conditions/reasons.js';
import { Misconfigured } from '../../net/failure.js';
import { formatEndpoint, type PodTransport } from '../../net/pod-transport.js';
import { contextOfItsOwn } from '../../probes/context.js';
import { secretFilesOf } from '../../probes/secrets.js';
import type { Probe, Problem } from '../../spec/types.js';
import { systemClock } from '../../util/clock.js';
import { ReplyStart } from './reply.js';
import type { Subject } from './subject.js';

export interface Result {
  readonly probe: string;
  readonly handler: string | null;
  readonly address: string | null;
  /** As a condition's reason. */
  readonly status: OneOf<'ProbeSucceeded' | 'ProbeFailed' | Problem['reason']>;
  /** Null if no connection was made. */
  readonly connectMs: number | null;
  readonly totalMs: number | null;
  readonly cause: string;
  /** Only with --show-reply. */
  readonly reply?: string;
}

const NOT_RUN = { handler: null, address: null, connectMs: null, totalMs: null };

/** One result for each address. The attempts run one after another, so that none is in another's timings. */
export async function measureAll(subject: Subject, showsReply = false): Promise<Result[]> {
  const results: Result[] = [];
  for (const { key, probe, problem } of subject.probes) {
    if (problem) results.push({ probe: key, ...NOT_RUN, status: problem.reason, cause: problem.message });
    for (const each of probe ? byFamily(probe) : [])
      results.push(await measure(key, each, subject, showsReply).catch(asInvalid(key)));
  }
  return results;
}

function asInvalid(key: string): (error: unknown) => Result {
  return (error) => {
    if (!(error instanceof Misconfigured)) throw error;
    return { probe: key, ...NOT_RUN, status: 'InvalidProbe', cause: error.message };
  };
}

function byFamily(probe: Probe): Probe[] {
  if (probe.ipFamily !== 'Both') return [probe];
  return (['IPv4', 'IPv6'] as const).map((ipFamily) => ({ ...probe, ipFamily }));
}

async function measure(key: string, probe: Probe, subject: Subject, showsReply: boolean): Promise<Result> {
  const { helper, addresses } = subject;
  const secrets = new Map<string, Buffer>();
  for (const path of secretFilesOf(probe.handler)) secrets.set(path, await subject.read(probe, path));
  const prober = await proberFor(probe, addresses, secrets);
  const began = performance.now();
  const elapsedMs = (): number => Math.round((performance.now() - began) * 10) / 10;
  let connectMs: number | null = null;
  const transport: PodTransport = {
    open: (request, listener) =>
      helper.open(
        { ...request, hearsConnectAtOnce: true },
        {
          onConnected: () => {
            connectMs ??= elapsedMs();
            listener.onConnected();
          },
          onData: (chunk) => listener.onData(chunk),
          onEnd: () => listener.onEnd(),
          onTimeout: () => listener.onTimeout(),
          onError: (error) => listener.onError(error),
        },
      ),
  };
  const reply = new ReplyStart(probe);
  const context = contextOfItsOwn(transport, probe.timeoutSeconds * 1000, systemClock);
  const verdict = await prober({ ...context, onReply: reply.add });
  const totalMs = elapsedMs();
  const survey = !verdict.ok && verdict.kind === 'refused' ? await subject.survey() : undefined;
  return {
    probe: key,
    handler: probe.handler.kind,
    address: formatEndpoint(verdict.endpoint),
    status: verdict.ok ? 'ProbeSucceeded' : 'ProbeFailed',
    connectMs,
    totalMs,
    cause: survey ? `${verdict.detail}; ${diagnose(verdict.endpoint, survey, addresses)}` : verdict.detail,
    ...(showsReply && { reply: reply.text }),
  };
}
