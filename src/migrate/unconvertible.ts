/** The probe stays with kubelet, for the reason in the message. */
export class Unconvertible extends Error {}

export function throwUnconvertible(reason: string): never {
  throw new Unconvertible(reason);
}
