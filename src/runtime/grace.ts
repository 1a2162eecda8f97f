// How kubelet divides a grace period between the preStop hook and the stop signal.

/** A container gets this long after the signal, whatever its hook has used. So does a hook, whatever the agent asks. */
export const MIN_GRACE_SECONDS = 2;

export const OUTLASTED_GRACE = 'it did not finish within the grace period';

/** A hook is charged for whole seconds only. */
export function secondsLeft(graceSeconds: number, hookMs: number): number {
  return Math.max(graceSeconds - Math.floor(hookMs / 1000), 0);
}

/** A timer that is set for longer than this fires at once. */
export function timerMs(seconds: number): number {
  return Math.min(seconds * 1000, 2 ** 31 - 1);
}
