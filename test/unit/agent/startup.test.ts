// Startup probes that cannot run as they were meant to.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { OK, onePod, UNAVAILABLE } from '../../support/agent/fake-node.js';

const READY = { httpGet: { port: 80 }, periodSeconds: 1 };
const LIVE = { ...READY, type: 'liveness', container: 'app' };
const STARTUP = { ...READY, type: 'startup', container: 'app', failureThreshold: 30 };
const AS_YAML = 'type: startup\ncontainer: app\nhttpGet: {port: 80}\nperiodSeconds: 1\nfailureThreshold: 30\n';
const others = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, READY]));

/** The stops of an app that needs 12 s, and has a liveness probe that allows 3. */
async function stopsOfSlowApp(annotations: Record<string, object | string>, gates: string[] = []) {
  const { pod, clock } = onePod({ live: LIVE, ...annotations }, UNAVAILABLE, ({ spec }) => {
    spec!.containers.push({ name: 'other' });
    spec!.readinessGates = gates.map((name) => ({ conditionType: `nsprobe.io/${name}` }));
  });
  await clock.advance(12_000);
  return pod.stops;
}

describe('liveness', () => {
  it.each([
    ['has a YAML error', { warm: AS_YAML.replace('}', '') }],
    ['says type: startupProbe', { warm: { ...STARTUP, type: 'startupProbe' } }],
    ['has a misspelt type', { warm: { ...STARTUP, type: 'strtup' } }],
    ['has a misspelt field for its type', { warm: AS_YAML.replace('type', 'tpye') }],
    ["is wrapped in kubelet's field", { warm: { startupProbe: READY } }],
    ['shows only by its name', { startup: 'httpGet: {port: 80' }],
    ['names no container', { warm: { ...STARTUP, container: 'ap' } }],
    ["is the pod's 17th probe", { ...others(15), warm: STARTUP }],
    ["is the pod's 40th", { ...others(38), warm: STARTUP }],
    ['gives its type twice', { warm: `type: liveness\n${AS_YAML}` }],
    ['has the name of one, and the misspelt type of another', { startup: { ...STARTUP, type: 'readyness' } }],
    ['has the name of one, and no type', { startup: { ...STARTUP, type: undefined } }],
    ['is too long', { warm: AS_YAML.padEnd(20_000, '#') }],
  ])('waits for a startup annotation that %s', async (_, annotations) => {
    expect(await stopsOfSlowApp(annotations)).toEqual([]);
  });

  it('waits for a startup gate that has lost its annotation', async () => {
    expect(await stopsOfSlowApp({}, ['startup'])).toEqual([]);
  });

  it('waits whichever character of the startup annotation is lost or replaced', async () => {
    const damage = fc.tuple(fc.nat(AS_YAML.indexOf('period') - 1), fc.constantFrom('', ' ', '\t', '{', '"', ':', 'x'));
    const property = fc.asyncProperty(damage, async ([at, insert]) => {
      expect(await stopsOfSlowApp({ warm: AS_YAML.slice(0, at) + insert + AS_YAML.slice(at + 1) })).toEqual([]);
    });
    await fc.assert(property, { seed: 19, numRuns: 120 });
  });

  it.each([
    ['an invalid readiness probe', { ready: 'httpGet: {port: 80, path: /startup' }],
    ['an invalid liveness probe', { deep: 'type: liveness\nstartupSeconds: {' }],
    ['a readiness probe that says it is one', { started: { ...STARTUP, type: 'readiness' } }],
    ['a broken one that says so', { started: 'type: readiness\nhttpGet: {' }],
    ["another container's startup probe", { startup: AS_YAML.replace('app', 'other').replace('}', '') }],
  ])('does not wait for %s', async (_, annotations) => {
    expect(await stopsOfSlowApp(annotations)).toHaveLength(1);
  });

  it('says what it waits for, and goes on once that is removed', async () => {
    const { node, pod, clock } = onePod({ live: LIVE }, OK, ({ metadata }) => {
      metadata!.annotations!['nsprobe.io/warm'] = AS_YAML.replace('type', 'tpye');
    });
    await clock.advance(1000);
    const waiting = { reason: 'Starting', message: expect.stringContaining('it waits for nsprobe.io/warm') as string };
    expect(pod.condition('live')).toMatchObject(waiting);
    expect(pod.events).toContainEqual(expect.objectContaining({ type: 'Warning', ...waiting }));
    node.restart(pod);
    await clock.advance(1000);
    expect(pod.condition('live')).toMatchObject(waiting);
    node.annotate(pod, { warm: '' });
    await clock.advance(2000);
    expect(pod.condition('live')!.reason).toBe('ProbeSucceeded');
  });

  describe('beside a readiness probe that is named like a startup probe', () => {
    const probes = { live: LIVE, startup: { ...STARTUP, type: undefined } };

    it('waits no longer than its time', async () => {
      const { pod, clock } = onePod(probes, UNAVAILABLE);
      await clock.advance(60_000);
      expect(pod.stops).toMatchObject([{ at: 31_501 }]);
    });

    it('waits no more once that has passed', async () => {
      const { pod, clock } = onePod(probes, OK);
      await clock.advance(2000);
      pod.replyWith(UNAVAILABLE);
      await clock.advance(4000);
      expect(pod.stops).toHaveLength(1);
    });
  });

  it('waits for a dry run of a startup probe until that has had its time', async () => {
    const { pod, clock } = onePod({ live: LIVE, startup: { ...STARTUP, dryRun: true } }, UNAVAILABLE);
    await clock.advance(60_000);
    expect(pod.stops).toMatchObject([{ at: 32_501 }]);
  });
});

describe.each([
  ['whose file is missing', { ...STARTUP, httpGet: { port: 80, httpHeaders: [{ name: 'A', valueFile: 'a' }] } }],
  ['that fails, with dryRun', { ...STARTUP, httpGet: { port: 80, path: '/fails' }, dryRun: true }],
])('with a startup probe %s', (_, startup) => {
  const answering = (reply: string) => (socket: { push(text: string): void }, request: string) =>
    socket.push(request.includes('/fails') ? UNAVAILABLE : reply);

  it('the readiness of a Ready pod goes on, both ways', async () => {
    const { node, pod, clock } = onePod({ ready: READY }, OK);
    await clock.advance(1000);
    node.annotate(pod, { startup });
    for (const [reply, reason] of [
      [UNAVAILABLE, 'ProbeFailed'],
      [OK, 'ProbeSucceeded'],
    ] as const) {
      pod.answer = answering(reply);
      await clock.advance(4000);
      expect(pod.condition()!.reason).toBe(reason);
    }
  });

  it('a new container becomes Ready in the end', async () => {
    const { pod, clock } = onePod({ ready: READY, startup });
    pod.answer = answering(OK);
    await clock.advance(31_000);
    expect(pod.condition()!.reason).toBe('ProbeSucceeded');
  });
});

it('a startup probe still opens its gate for a new container once liveness is turned off, and stops nothing', async () => {
  const { node, pod, clock } = onePod({ startup: STARTUP, ready: READY }, OK);
  await clock.advance(5000);
  await node.restartAgent({ liveness: false });
  pod.replyWith(UNAVAILABLE);
  node.restart(pod);
  await clock.advance(60_000);
  expect([pod.condition('startup')!.reason, pod.stops]).toEqual(['ProbeFailed', []]);
  pod.replyWith(OK);
  await clock.advance(2000);
  expect([pod.condition('startup')!.status, pod.condition()!.status]).toEqual(['True', 'True']);
  expect(pod.events).toContainEqual(expect.objectContaining({ reason: 'Unsupported' }));
});
