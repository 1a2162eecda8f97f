// What a helper's FAILED frame means, and whose fault it is.
import { getSystemErrorName } from 'node:util';
import { ConnectError } from '../net/pod-transport.js';
import { AgentError } from '../util/agent-error.js';
import { BrokenProtocol, type Frame } from './frames.js';

const MAX_ERRNO = 4095;
const OUT_OF_RESOURCES = new Set(['ENOMEM', 'ENOBUFS', 'EAGAIN', 'EMFILE', 'ENFILE', 'EADDRINUSE']);

/** By the name of the launcher's check that failed. */
const REFUSALS = new Map([
  ['process', "the pod's process has ended, or the launcher may not look at it"],
  ['container', "the process is not in the cgroup of that pod's container"],
  ['node namespace', "the pod's process is in the node's network namespace"],
  ['own namespace', "the pod's process is in the agent's own network namespace"],
]);

/** All the others that a helper names. A relay is a pod's to replace, and its own words must reach no message. */
const STEPS = new Set(
  'setns close capset netlink dumpable pdeathsig seccomp queue address socket connect file'.split(' '),
);

export class HelperStartError extends AgentError {
  constructor(
    message: string,
    /** It was given a namespace of another kind than a network's. */
    readonly isWrongNamespace: boolean,
  ) {
    super('helper_spawn', message);
  }
}

/** A relay could not read a file. `code` is an errno's name. */
export class FileError extends AgentError {
  constructor(readonly code: string) {
    super('relay', `the relay cannot read a file (${code})`);
  }
}

export function startError(frame: Frame): AgentError {
  const { step, code, message } = failureIn(frame);
  const refusal = REFUSALS.get(step);
  if (refusal) return new AgentError('namespace', refusal);
  return new HelperStartError(message, step === 'setns' && code === 'EINVAL');
}

export function streamError(frame: Frame): AgentError | ConnectError {
  const { step, code, message } = failureIn(frame);
  if (step === 'file') return new FileError(code);
  if (OUT_OF_RESOURCES.has(code)) return new AgentError('resources', message);
  if (step === 'address') return new ConnectError('NOT_LOCAL');
  const podsDoing = step === 'connect' || code === 'EAFNOSUPPORT';
  return podsDoing ? new ConnectError(code) : new AgentError('resources', message);
}

function failureIn({ payload, second: errno }: Frame): { step: string; code: string; message: string } {
  const step = payload.toString('latin1');
  if (!(STEPS.has(step) || REFUSALS.has(step)) || errno < 1 || errno > MAX_ERRNO)
    throw new BrokenProtocol('a failure is malformed');
  const code = getSystemErrorName(-errno);
  return { step, code, message: `the helper's ${step} step failed with ${code}` };
}
