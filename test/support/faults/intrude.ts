import { readFileSync } from 'node:fs';
import { cluster } from '../cluster/index.js';
import { readRepoFile } from '../deploy/chart.js';

/** A supervisor of its own starts it, so that it has the agent's seccomp filter. */
const AS_THE_AGENT = ['env', 'NSPROBE_STATE_DIR=/dev/shm', 'nsprobe-helper', 'supervise'];

export interface Intrusion {
  /** A program for the act `native`. */
  program?: string;
  /** As `kubectl exec` would run it. */
  isUnfiltered?: boolean;
}

/** Runs one act of intruder.js in the agent's container, and gives its outcome. */
export async function intrudeWith({ program, isUnfiltered }: Intrusion, ...actAndArguments: unknown[]) {
  const exec = ['exec', '--stdin', '--namespace=nsprobe', 'daemonset/nsprobe', '--container=agent', '--'];
  const node = [...(isUnfiltered ? [] : AS_THE_AGENT), 'node', '--input-type=module', '-'];
  const brought = `globalThis.program = '${program ? readFileSync(program, 'base64') : ''}';\n`;
  const script = brought + readRepoFile('test/support/faults/intruder.js');
  return JSON.parse(await cluster.kubectl([...exec, ...node, JSON.stringify(actAndArguments)], script)) as unknown;
}

export const intrude = (...actAndArguments: unknown[]) => intrudeWith({}, ...actAndArguments);

export const askStopper = (call: object) => intrude('tellStopper', `${JSON.stringify({ id: 1, ...call })}\n`);
