// What each of the controller's actions writes, and what it says in an Event.
import type { Condition, PodEvent } from '../conditions/types.js';
import { noAgentOn, UNCHECKED_PASS, withNote } from '../conditions/unchecked.js';
import type { Step } from './rules.js';

export interface Change {
  /** A field that is left out keeps its value, as `lastProbeTime` always does. */
  readonly condition: Partial<Condition> & { readonly type: string };
  readonly event: PodEvent;
}

/** `at` is the time, as a condition has it. */
export function changeFor({ probe, action }: Step, node: string, at: string): Change {
  const { type, lastStop } = probe;
  const warning = (reason: PodEvent['reason'], message: string): PodEvent => ({
    type: 'Warning',
    reason,
    message: `${type}: ${message}`,
  });
  const toFalse = (reason: Condition['reason'], message: string): Change => ({
    condition: { type, status: 'False', reason, message, lastStop, lastTransitionTime: at },
    event: warning(reason, message),
  });
  switch (action) {
    case 'clear-outlived': {
      const cause = `container ${probe.outlived ?? ''} has stopped or restarted since it passed the probe`;
      return toFalse('ContainerNotRunning', withNote(cause, node));
    }
    case 'clear-node-down':
      return toFalse('Unverified', `${UNCHECKED_PASS}: node ${node} is NotReady`);
    case 'take-out': {
      // The message stays, since an agent's own says why it cannot check.
      const why = `out of service, as nothing on node ${node} is checking it, and enough other replicas are verified`;
      return { condition: { type, status: 'False', lastTransitionTime: at }, event: warning('Unverified', why) };
    }
    case 'explain-wait':
      return toFalse('Unverified', `it has never been checked: ${noAgentOn(node)}`);
    case 'unverify': {
      const message = `${UNCHECKED_PASS}: ${noAgentOn(node)}`;
      return { condition: { type, reason: 'Unverified', message, lastStop }, event: warning('Unverified', message) };
    }
    case 'note': {
      const message = withNote(probe.message ?? '', node);
      return { condition: { type, message, lastStop }, event: warning('Unverified', message) };
    }
  }
}
