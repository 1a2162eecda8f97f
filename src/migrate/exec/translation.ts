import { loopbackHost } from '../../spec/address.js';
import { quote } from '../../spec/problem.js';

/** The fields of an annotation that give a command's verdict. */
export interface Translation {
  readonly fields: Record<string, unknown>;
  /** The command's own time limit, in seconds. */
  readonly timeout?: number;
  /** Each case in which the verdict could still differ. */
  readonly caveats: string[];
}

/** The probe stays as it is, for the reason in the message. */
export class Unconvertible extends Error {}

export function leave(reason: string): never {
  throw new Unconvertible(reason);
}

/** `family` is a command's -4 or -6. It becomes an address, as the pod may have no IP of that family. */
export function ownHost(text: string, family?: '4' | '6'): string {
  const host = loopbackHost(text) ?? leave(`it connects to ${quote(text)}, and only loopback can be carried over`);
  if (!family) return host;
  if (host === 'localhost') return family === '4' ? '127.0.0.1' : '::1';
  return (host === '::1') === (family === '6') ? host : leave(`-${family} contradicts the address ${host}`);
}

export function portNumber(text: string): number {
  return /^[1-9]\d*$/.test(text) ? Number(text) : leave(`${quote(text)} is not one port's number`);
}

/** Zero is no limit. */
export function seconds(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^(\d+\.?\d*|\.\d+)$/.test(text)) leave(`${quote(text)} is not a number of seconds`);
  return Number(text) || undefined;
}
