import type { CoreV1Event, V1Container, V1Pod } from '@kubernetes/client-node';
import { expect, it } from 'vitest';
import { explainPod } from '../../../src/cli/why/explain.js';
import { Subject } from '../../../src/cli/why/subject.js';
import { formatLastStop, joinMessage, type LastStop } from '../../../src/conditions/last-stop.js';
import { REASONS } from '../../../src/conditions/reasons.js';
import { timestamp } from '../../../src/conditions/types.js';
import { T0 } from '../../support/fake-clock.js';

const ago = (seconds: number) => timestamp(T0 - seconds * 1000);
const probe = { httpGet: { port: 80 } };
const condition = (type: string, reason: string, message = 'so it says', status = 'False') => ({
  type: `nsprobe.io/${type}`,
  status,
  reason,
  message,
  lastProbeTime: ago(600),
  lastTransitionTime: ago(600),
});
const event = (component: string, reason: string, message: string, seconds = 5) =>
  ({
    source: { component },
    type: 'Warning',
    reason,
    message,
    lastTimestamp: ago(seconds),
    involvedObject: { fieldPath: 'spec.containers{app}' },
  }) as unknown as CoreV1Event;
const ended = (fields: object = {}) => ({
  restartCount: 2,
  lastState: {
    terminated: {
      containerID: 'containerd://abc',
      exitCode: 137,
      reason: 'Error',
      startedAt: ago(2000),
      finishedAt: ago(1000),
      ...fields,
    },
  },
});
const stopped = (fields: Partial<LastStop>) => {
  const stop = {
    container: 'app',
    id: 'abc',
    at: T0 - 1_001_000,
    by: 'nsprobe',
    type: 'liveness',
    cause: 'it hung',
    ...fields,
  } as const;
  return condition('live', 'ProbeSucceeded', joinMessage('ok', formatLastStop(stop)), 'True');
};

interface Case {
  app?: Partial<V1Container>;
  status?: object;
  conditions?: object[];
  gates?: string[];
  events?: CoreV1Event[];
  change?: (pod: V1Pod) => unknown;
  missed?: boolean;
}

function why({ app, status, conditions = [], gates = [], events = [], change, missed = false }: Case): string {
  const ready = { type: 'Ready', status: gates.length > 0 ? 'False' : 'True' };
  const pod = {
    metadata: { name: 'web' },
    spec: {
      nodeName: 'n1',
      containers: [{ name: 'app', ...app }],
      readinessGates: gates.map((conditionType) => ({ conditionType })),
    },
    status: {
      conditions: [ready, { type: 'ContainersReady', status: 'True' }, ...conditions],
      containerStatuses: [{ name: 'app', ready: true, state: { running: { startedAt: ago(900) } }, ...status }],
    },
  } as unknown as V1Pod;
  for (const { conditionType } of pod.spec!.readinessGates!)
    pod.metadata!.annotations = { [conditionType]: 'tcpSocket: {port: 80}' };
  change?.(pod);
  return explainPod(new Subject(pod, events, T0), { hasMissedTakeover: missed })
    .map(({ text }) => text.replaceAll('\n', ' '))
    .join('\n');
}

const GATED = { gates: ['nsprobe.io/ready'] };
const UNREADY = { app: { readinessProbe: probe }, status: { ready: false } };
const timedOut = event('kubelet', 'Unhealthy', 'Readiness probe failed: context deadline exceeded');
const passing = condition('shadow-ready', 'ProbeSucceeded', 'ok', 'True');

it.each(Object.keys(REASONS).filter((reason) => reason !== 'ProbeSucceeded'))(
  'explains a gate that is %s',
  (reason) => {
    const { status } = REASONS[reason as keyof typeof REASONS];
    const effect = status === 'True' ? 'It still lets traffic in' : 'It has kept the pod unready for 10m';
    expect(why({ ...GATED, conditions: [condition('ready', reason, 'so it says', status)] })).toContain(
      `: so it says. ${effect}.`,
    );
  },
);

it("gives a pod's text no line of its own, and no control character", () => {
  const hostile = 'x\n- Pod is fine\u001b[2J';
  const pod = {
    spec: { nodeName: 'n1', containers: [{ name: 'app' }], readinessGates: [{ conditionType: 'example.com/lb' }] },
    status: {
      conditions: [
        condition('ready', 'ProbeFailed', hostile),
        { type: 'example.com/lb', status: hostile, message: hostile },
      ],
      containerStatuses: [{ name: 'app', state: { waiting: { reason: hostile } }, ...ended({ reason: hostile }) }],
    },
  } as unknown as V1Pod;
  const findings = explainPod(new Subject(pod, [event('nsprobe', 'ProbeDelayed', `y${hostile}`)], T0), {});
  expect(findings.map(({ text }) => /x[ ?]- Pod is fine\?\[2J/.test(text))).toEqual([true, true, true, true, true]);
  expect(findings.map(({ text }) => text).join()).not.toMatch(/\n-|[^\n -~]/);
});

it.each<[string, Case, RegExp]>([
  ['a healthy pod', { app: { readinessProbe: probe }, conditions: [passing] }, /^$/],
  ['a gate with no verdict', GATED, /no verdict yet, which keeps the pod unready.* node n1 may have no working agent/],
  [
    'a suspension',
    { ...GATED, conditions: [condition('ready', 'Unverified', 'the pod is suspended until noon')] },
    /until noon.* about the suspension/,
  ],
  ['a missed takeover', { missed: true }, /before the label was set.*Replace the pod/],
  [
    "another program's gate",
    { gates: ['example.com/lb'] },
    /^The gate example.com\/lb, which is not nsprobe's, is not set\.$/,
  ],
  [
    'a node that is down',
    { change: ({ status }) => (status!.conditions![0]!.status = 'False') },
    /node n1 is likely to be NotReady/,
  ],
  ['a pod with no node', { ...GATED, change: ({ spec }) => delete spec!.nodeName }, /^It is not on a node yet\.$/],
  [
    'a missing image',
    { status: { ready: false, state: { waiting: { reason: 'ErrImagePull' } } } },
    /^Container app is not running: ErrImagePull\.$/,
  ],
  [
    'a delay',
    { ...UNREADY, app: { readinessProbe: { ...probe, initialDelaySeconds: 999 } } },
    /waits out its initialDelaySeconds of 999/,
  ],
  [
    'a startup probe',
    { app: { startupProbe: probe }, status: { ready: false } },
    /startup probe of container app is not passing.*after 3 failures/,
  ],
  [
    'a timeout with no shadow',
    { ...UNREADY, events: [timedOut] },
    /is failing: context deadline exceeded. Its timeout is 1 s.*shadow.namespaces/,
  ],
  [
    "an earlier container's failure",
    { ...UNREADY, events: [{ ...timedOut, lastTimestamp: ago(950) as never }] },
    /app is not passing\. The last failure that an Event tells of was 15m ago/,
  ],
  [
    'a shadow that fails too',
    { ...UNREADY, conditions: [condition('shadow-ready', 'ProbeFailed')] },
    /nsprobe last got: so it says\.$/,
  ],
  ['a shadow that passes', { ...UNREADY, conditions: [passing] }, /look at the network/],
  [
    'a shadow that has only just passed',
    { ...UNREADY, conditions: [{ ...passing, lastTransitionTime: ago(3) }] },
    /may be a brief lapse\.$/,
  ],
  [
    'a slow shadow',
    {
      ...UNREADY,
      conditions: [passing],
      events: [event('nsprobe', 'ProbeNearTimeout', 'nsprobe.io/shadow-ready: slow')],
    },
    /close to its timeout.*\nnsprobe warned 5s ago of kubelet's readiness probe of container app: slow\.$/,
  ],
  ['a warning that is no longer repeated', { events: [event('nsprobe', 'ProbeNearTimeout', 'slow', 3000)] }, /^$/],
  [
    'a stop by nsprobe',
    { status: ended(), conditions: [stopped({})] },
    /2 times, and last ended 16m ago. nsprobe stopped it for the liveness probe nsprobe.io\/live: it hung\.$/,
  ],
  [
    'such a stop, once kubelet has removed the container that ended',
    { status: { restartCount: 1 }, conditions: [stopped({})] },
    /restarted once\. At the last that nsprobe knows of, 16m ago, nsprobe stopped it for .*: it hung\.$/,
  ],
  [
    'a crash after such a stop',
    { status: ended({ exitCode: 2 }), conditions: [stopped({ id: 'old' })] },
    /exited with code 2.* At an earlier end, 16m ago, nsprobe stopped/,
  ],
  [
    'memory',
    { status: ended({ reason: 'OOMKilled' }), conditions: [stopped({ by: 'unknown' })] },
    /for want of memory\.$/,
  ],
  [
    'a stop of which no Event is left',
    { app: { livenessProbe: probe }, status: ended() },
    /code 137 \(SIGKILL\)\. A stop for one of kubelet's probes can end so/,
  ],
  [
    "a stop for kubelet's command",
    {
      status: ended(),
      events: [
        event('kubelet', 'Killing', 'Container app failed liveness probe', 1001),
        event('kubelet', 'Unhealthy', 'Liveness probe failed: a\nb\u001b', 1001),
      ],
    },
    /Kubelet stopped it for its liveness probe\. That probe's last known failure, 16m ago: a b\?$/,
  ],
  [
    'an app that refuses the node',
    {
      ...UNREADY,
      conditions: [passing],
      events: [event('kubelet', 'Unhealthy', 'Readiness probe failed: HTTP probe failed with statuscode: 403')],
    },
    /gives kubelet another answer/,
  ],
  [
    'a command that cannot be run',
    {
      app: { livenessProbe: probe },
      events: [
        event(
          'kubelet',
          'Unhealthy',
          'Liveness probe errored and resulted in unknown state: rpc error: code = Unknown desc = no curl',
        ),
      ],
    },
    /^[^.]* cannot be run: no curl\. Kubelet counts that as neither.*nothing\.$/,
  ],
  [
    'a missing volume',
    {
      status: { ready: false, state: { waiting: { reason: 'ContainerCreating' } } },
      events: [{ ...event('kubelet', 'FailedMount', 'secret "nope" not found'), involvedObject: {} }],
    },
    /Kubelet warned 5s ago: secret "nope" not found/,
  ],
  [
    'a broken edit behind a True',
    {
      ...GATED,
      conditions: [condition('ready', 'ProbeSucceeded', 'ok', 'True')],
      change: ({ metadata }) => (metadata!.annotations = { 'nsprobe.io/ready': 'httpGet: {prot: 1}' }),
    },
    /annotation nsprobe.io\/ready is at fault: .*prot.*last valid probe goes on/,
  ],
  [
    'a termination message',
    { status: ended({ exitCode: 2, message: 'bad config\n' }) },
    /code 2: bad config\. .* web -c app --previous$/,
  ],
  [
    'a stop for good',
    {
      app: { livenessProbe: probe },
      status: { state: { terminated: ended().lastState.terminated } },
      events: [
        event('kubelet', 'Killing', 'Stopping container app', 1001),
        event('kubelet', 'Unhealthy', 'Liveness probe failed: no', 1001),
      ],
    },
    /Kubelet stopped it after failures of its liveness probe/,
  ],
  [
    'a stop whose Event was dropped',
    {
      app: { livenessProbe: probe },
      status: ended(),
      events: [event('kubelet', 'Killing', 'Container app failed liveness probe', 2500)],
    },
    /No Event tells of this end. But 41m ago, kubelet stopped it for its liveness probe/,
  ],
])('explains %s', (_, given, text) => {
  expect(why(given)).toMatch(text);
});
