/** The name of the native sidecar in which a sandboxed pod's helper runs. */
export const RELAY_CONTAINER = 'nsprobe-relay';
