import { text as readAll } from 'node:stream/consumers';
import { AgentError } from '../../util/agent-error.js';
import { CliError, EXIT } from '../shared/exit.js';
import { type Column, formatJson, formatTable } from '../shared/print.js';
import { measureAll, type Result } from './measure.js';
import type { ProbeFlags, Subject } from './subject.js';

const duration = (ms: number | null): string | null => (ms === null ? null : `${ms.toFixed(1)}ms`);

const COLUMNS: readonly Column<Result>[] = [
  ['PROBE', ({ probe }) => probe],
  ['HANDLER', ({ handler }) => handler],
  ['ADDRESS', ({ address }) => address],
  ['CONNECT', ({ connectMs }) => duration(connectMs)],
  ['TOTAL', ({ totalMs }) => duration(totalMs)],
  ['STATUS', ({ status }) => status],
  ['CAUSE', ({ cause }) => cause],
];

/** Gives the exit code. */
export async function runProbes(pod: string | undefined, flags: ProbeFlags): Promise<number> {
  const subject = await enter(pod, flags);
  try {
    const results = await measureAll(subject, flags.showReply);
    const ok = results.every(({ status }) => status === 'ProbeSucceeded');
    process.stdout.write(
      `${flags.output === 'json' ? formatJson({ ok, results }) : formatTable(COLUMNS, results) + results.map(describeReply).join('')}\n`,
    );
    return ok ? EXIT.ok : EXIT.unhealthy;
  } catch (error) {
    throw error instanceof AgentError ? new CliError(EXIT.unreachable, `no verdict: ${error.message}`) : error;
  } finally {
    subject.helper.stop();
  }
}

/** Each line is marked, so that none can pass for our own output. */
function describeReply({ probe, address, reply }: Result): string {
  if (reply === undefined) return '';
  const lines = reply ? reply.trimEnd().replace(/^/gm, '| ') : '(nothing was read)';
  return `\n\nThe reply to ${probe} at ${address ?? ''}:\n${lines}`;
}

async function enter(pod: string | undefined, flags: ProbeFlags): Promise<Subject> {
  const standalone = flags.pid !== undefined || flags.netns !== undefined;
  if (standalone === (pod !== undefined)) throw new CliError(EXIT.usage, 'give one of a pod, --pid and --netns');
  const text = flags.probe === '-' ? await readAll(process.stdin) : flags.probe;
  if (pod !== undefined) return (await import('./in-pod.js')).enterPod(pod, flags, text);
  if (text === undefined) {
    throw new CliError(EXIT.usage, "say what to run, such as --probe 'httpGet: {host: localhost, port: 8080}'");
  }
  return (await import('./in-namespace.js')).enterNamespace(flags, text);
}
