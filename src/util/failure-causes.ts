/** What the node can show to be behind a timeout. agent/why/causes.ts has the rules. */
const TIMEOUT_CAUSES = [
  'frozen',
  'stopped',
  'memory_pressure',
  'cpu_throttled',
  'cpu_wait',
  'io_wait',
  'accept_queue_full',
] as const;
export type TimeoutCause = (typeof TIMEOUT_CAUSES)[number];

/** Why an attempt failed, as a metric's label. `timeout` is one whose cause is not known. */
export const FAILURE_CAUSES = ['refused', 'hung_up', 'diverted', 'bad_answer', 'timeout', ...TIMEOUT_CAUSES] as const;
export type FailureCause = (typeof FAILURE_CAUSES)[number];
