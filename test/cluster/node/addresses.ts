export const NODE_NAME = 'test-node';
export const NODE_IPV4 = '10.200.0.1';
export const NODE_IPV6 = 'fd00:200::1';
/** The first Service address, where the API server listens on port 443. */
export const API_IP = '10.96.0.1';
export const SERVICE_RANGES = ['10.96.0.0/16', 'fd00:96::/112'];
export const POD_RANGES = ['10.244.0.0/20', 'fd00:244::/112'];
/** As the node and its pods see it. */
export const CRI_SOCKET = '/run/containerd/containerd.sock';
