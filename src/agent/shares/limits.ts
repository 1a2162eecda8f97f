/**
 * What pods may cost the agent while they are probed. Each pod is sure of a share, whatever the others do, and may
 * borrow from a spare that the node's pods divide between them.
 */
export const SHARES = {
  connectionsPerPod: 6,
  spareConnections: 128,
  /** Sent and received at one address. A pod's attempts that need more take turns. */
  smallAttemptBytes: 64 * 1024,
  /** Of one version of its secrets, kept between attempts. Its probes that read files divide this evenly. */
  secretBytesPerPod: 256 * 1024,
  cpuMsPerSecond: 10,
  spareCpuMsPerSecond: 200,
  /** What a pod can save up. It also covers a garbage collection that falls into one of the pod's reads. */
  cpuBurstMs: 200,
  extraAttemptsPerSecond: 200,
} as const;
