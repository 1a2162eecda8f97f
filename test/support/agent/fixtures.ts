import { type Reason, REASONS } from '../../../src/conditions/reasons.js';
import { type Condition, timestamp } from '../../../src/conditions/types.js';
import type { ContainerView, PodView } from '../../../src/pod/view.js';
import type { Probe, Problem, RunnableProbe } from '../../../src/spec/types.js';
import type { Ending } from '../../../src/supervision/types.js';
import { T0 } from '../fake-clock.js';

export { T0 };
export const KEY = 'nsprobe.io/ready';
export const TYPO: Problem = { reason: 'InvalidProbe', message: 'perod: unknown field' };

export const probeWith = (fields: Partial<Probe> = {}): Probe => ({
  type: 'readiness',
  handler: { kind: 'tcpSocket' },
  port: 8080,
  containers: ['app'],
  initialDelaySeconds: 0,
  periodSeconds: 10,
  timeoutSeconds: 1,
  successThreshold: 1,
  failureThreshold: 3,
  ...fields,
});

export const runnable = (probe: Probe, problem?: Problem): RunnableProbe => ({
  kind: 'runnable',
  key: KEY,
  gated: true,
  probe,
  problem,
  httpHook: undefined,
});

export const containerWith = (fields: Partial<ContainerView> = {}): ContainerView => ({
  name: 'app',
  id: 'first',
  startedAt: T0,
  runningSince: 0,
  started: true,
  ready: true,
  hasRun: true,
  finished: false,
  mayFinish: false,
  interrupted: false,
  ...fields,
});

export const viewWith = (...containers: ContainerView[]): PodView => ({
  podIPs: ['10.0.0.2'],
  terminating: false,
  deadline: Infinity,
  finished: false,
  graceSeconds: 30,
  hostPID: false,
  containers,
});

export const conditionWith = (reason: Reason, at = T0, message = 'as it was'): Condition => ({
  type: KEY,
  status: REASONS[reason].status,
  reason,
  message,
  lastProbeTime: timestamp(at),
  lastTransitionTime: timestamp(at),
});

/** The moment at which a FakeClock that was never stepped shows `monotonic`. */
export const instant = (monotonic: number) => ({ monotonic, wall: T0 + monotonic });

export const UNEXPLAINED_CRASH: Ending = {
  cause: 'crash',
  burstBytes: 0,
  handling: undefined,
  lastHandled: undefined,
  lastEdited: undefined,
  grown: undefined,
};
