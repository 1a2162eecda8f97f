/**
 * What pods may cost the agent while they are probed. Each pod has a share of its own, and may
 * borrow from a spare that the node's pods divide between them.
 */
export const SHARES = {
  connectionsPerPod: 6,
  spareConnections: 128,
  /** Sent and received at one address. A pod's attempts that need more take turns. */
  smallAttemptBytes: 64 * 1024,
  cpuMsPerSecond: 10,
  spareCpuMsPerSecond: 200,
  /** The part of those two rates that is left while the agent cannot keep up. */
  partWhileStalled: 0.2,
  /** With more borrowers than this, that part shrinks in proportion, or together they would keep the agent stalled. */
  borrowersWhileStalled: 10,
  /** Still enough for an ordinary attempt each second. */
  leastPartWhileStalled: 0.05,
  /** What a pod can save up. It also covers a garbage collection that falls into one of the pod's reads. */
  cpuBurstMs: 200,
  extraAttemptsPerSecond: 200,
} as const;

/** The lists of Events with which shadows learn what kubelet has seen and done. Each is costly to the API server. */
export const RESTART_INQUIRIES = {
  pod: { burst: 5, perSecond: 1 / 60 },
  node: { burst: 30, perSecond: 1 / 10 },
} as const;

/** The chart's, and so what an agent assumes where it has none. */
export const DEFAULT_MEMORY_LIMIT = 256 * 2 ** 20;

/** The parts of the agent's memory limit that the node's pods divide between them. */
export const MEMORY_PARTS = {
  /** For following a pod at all. The costliest pods are refused. */
  records: 1 / 6,
  /** For what saves work: prepared requests, certificates and secrets. The costliest pods go without. */
  cache: 1 / 12,
  /** For what those pods prepare for each attempt. They take turns. */
  turns: 1 / 32,
  /** For what all their work leaves behind. It is then collected. */
  garbage: 1 / 16,
} as const;
