import type { PodTransport } from '../net/pod-transport.js';
import type { Clock } from '../util/clock.js';
import type { AttemptContext } from './types.js';

/** For an attempt that shares its process with no other pod's: nothing meters it or calls it off. */
export function contextOfItsOwn(transport: PodTransport, timeoutMs: number, clock: Clock): AttemptContext {
  return {
    transport,
    timeoutMs,
    clock,
    signal: new AbortController().signal,
    meter: { addCpu: () => undefined, addBytes: () => true, reserve: () => true },
  };
}
