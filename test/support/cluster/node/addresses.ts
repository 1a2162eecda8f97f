export type IpFamily = 'IPv4' | 'IPv6';
/** The families of a cluster's nodes, pods and Services, the primary one first. */
export type IpFamilies = readonly [IpFamily, ...IpFamily[]];
type AddressPair = readonly [ipv4: string, ipv6: string];

export const NODE_NAME = 'test-node';
export const NODE_IPV4 = '10.200.0.1';
export const NODE_IPV6 = 'fd00:200::1';
export const SERVICE_RANGES: AddressPair = ['10.96.0.0/16', 'fd00:96::/112'];
const FIRST_SERVICE_IPS: AddressPair = ['10.96.0.1', 'fd00:96::1'];
/** As the node and its pods see it. */
export const CRI_SOCKET = '/run/containerd/containerd.sock';

export interface NodeAddresses {
  name: string;
  ipv4: string;
  ipv6: string;
  podRanges: AddressPair;
  /** Its end of the link between the two nodes. */
  link: AddressPair;
}

/** The node that also runs the control plane. */
export const FIRST_NODE: NodeAddresses = {
  name: NODE_NAME,
  ipv4: NODE_IPV4,
  ipv6: NODE_IPV6,
  podRanges: ['10.244.0.0/20', 'fd00:244::/112'],
  link: ['10.201.0.1', 'fd00:201::1'],
};

export const SECOND_NODE: NodeAddresses = {
  name: 'second-node',
  ipv4: '10.200.1.1',
  ipv6: 'fd00:200:1::1',
  podRanges: ['10.244.16.0/20', 'fd00:244:1::/112'],
  link: ['10.201.0.2', 'fd00:201::2'],
};

/** Those of a pair that a cluster of these families uses, in its order. */
export function inFamilies(families: IpFamilies, [ipv4, ipv6]: AddressPair): string[] {
  return families.map((family) => (family === 'IPv4' ? ipv4 : ipv6));
}

export const inPrimaryFamily = (families: IpFamilies, pair: AddressPair) => inFamilies(families, pair)[0]!;

/** The first Service address, where the API server listens on port 443. */
export const apiIpOf = (families: IpFamilies) => inPrimaryFamily(families, FIRST_SERVICE_IPS);

export const familyOf = (address: string): IpFamily => (address.includes(':') ? 'IPv6' : 'IPv4');

/** An address as it stands in a URL, or before a port. */
export const asHost = (address: string) => (familyOf(address) === 'IPv6' ? `[${address}]` : address);
