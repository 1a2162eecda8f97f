import type { Target } from '../probes/types.js';
import { familiesOf, familyOf } from './address.js';
import type { Probe } from './types.js';

const LOOPBACK = { IPv4: '127.0.0.1', IPv6: '::1' } as const;

/** The addresses that must each pass. Empty only for a probe of the pod's IP while the pod has none. */
export function targetsOf(probe: Pick<Probe, 'host' | 'ipFamily' | 'port'>, podIPs: readonly string[]): Target[] {
  const { host, port } = probe;
  const families = familiesOf(probe.ipFamily);
  if (host === 'localhost') {
    if (families.length > 0) return families.map((family) => ({ hostname: host, address: LOOPBACK[family], port }));
    return [{ hostname: host, address: LOOPBACK.IPv4, fallbackAddress: LOOPBACK.IPv6, port }];
  }
  if (host) return [{ hostname: host, address: host, port }];
  const addresses =
    families.length > 0 ? families.map((family) => podIPs.find((ip) => familyOf(ip) === family)) : [podIPs[0]];
  return addresses.filter((address) => address !== undefined).map((address) => ({ hostname: address, address, port }));
}
