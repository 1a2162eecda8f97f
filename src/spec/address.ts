import { isIPv4, isIPv6 } from 'node:net';
import { quote } from '../util/printable.js';
import type { Field } from './field.js';
import type { Probe } from './types.js';

export type Family = 'IPv4' | 'IPv6';

export function familyOf(address: string): Family {
  return address.includes(':') ? 'IPv6' : 'IPv4';
}

export function familiesOf(ipFamily: Probe['ipFamily']): Family[] {
  if (ipFamily === 'Both') return ['IPv4', 'IPv6'];
  return ipFamily ? [ipFamily] : [];
}

/** The canonical form of `localhost` or of a loopback literal; undefined for any other host. */
export function loopbackHost(text: string): string | undefined {
  if (text.toLowerCase() === 'localhost') return 'localhost';
  if (isIPv4(text) && text.startsWith('127.')) return text;
  const bare = text.replace(/^\[(.*)\]$/, '$1');
  return isIPv6(bare) && /^[0:]+1$/.test(bare) ? '::1' : undefined;
}

export function readHost(field: Field): string | undefined {
  // To YAML, [::1] with no quotes is a list of one.
  const items = field.isList ? field.list('[::1]') : [];
  const text = (items.length === 1 ? items[0] : field)?.text()?.trim();
  if (!text) return undefined;
  return (
    loopbackHost(text) ??
    field.fail(
      `${quote(text)} is not allowed, because a probe may reach only its own pod: ` +
        "leave host out for the pod's IP, or use localhost, 127.0.0.1 or ::1, with no port",
    )
  );
}

export function readIpFamily(field: Field, host: string | undefined): Probe['ipFamily'] {
  const ipFamily = field.oneOf(['IPv4', 'IPv6', 'Both']);
  if (ipFamily && host && host !== 'localhost' && ipFamily !== familyOf(host)) {
    field.fail(`${ipFamily} contradicts host ${host}: remove ipFamily, or use host: localhost`);
  }
  return ipFamily;
}

/** A family that the probe asks for and the pod lacks. A pod that has no IPs yet lacks none. */
export function missingFamily(ipFamily: Probe['ipFamily'], podIPs: readonly string[] = []): Family | undefined {
  if (podIPs.length === 0) return undefined;
  return familiesOf(ipFamily).find((family) => !podIPs.some((ip) => familyOf(ip) === family));
}
