import { REASONS, type StoredReason } from '../../conditions/reasons.js';
import type { Shadowed } from '../../spec/types.js';
import type { Effect } from './types.js';

/** Nobody asked for a shadow, so it feeds no alert, and says nothing of a pod that cannot be probed. */
export function shadowMayCause(effect: Effect, { type }: Shadowed): boolean {
  switch (effect.kind) {
    case 'attempt':
    case 'cancel-attempt':
    case 'raise-event':
      return true;
    case 'write-condition':
      return type !== 'startup' && isAboutTheApp(effect.condition.reason);
    case 'report-error':
      return effect.error.cause === 'internal';
    default:
      return false;
  }
}

function isAboutTheApp(reason: StoredReason): boolean {
  return reason !== 'Unknown' && REASONS[reason].isAboutTheApp;
}
