export const NODE_NAME = 'test-node';
export const NODE_IPV4 = '10.200.0.1';
export const NODE_IPV6 = 'fd00:200::1';
/** The first Service address, where the API server listens on port 443. */
export const API_IP = '10.96.0.1';
export const SERVICE_RANGES = ['10.96.0.0/16', 'fd00:96::/112'];
/** As the node and its pods see it. */
export const CRI_SOCKET = '/run/containerd/containerd.sock';

export interface NodeAddresses {
  name: string;
  ipv4: string;
  ipv6: string;
  podRanges: [ipv4: string, ipv6: string];
  /** Its end of the link between the two nodes. */
  link: [ipv4: string, ipv6: string];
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
