/** The probe stays with kubelet, for the reason in the message. */
export class Unconvertible extends Error {}

/** It could not be rewritten by hand either, so no handler is to be suggested. */
export class NoHandlerWouldDo extends Unconvertible {}

export function throwUnconvertible(reason: string): never {
  throw new Unconvertible(reason);
}
