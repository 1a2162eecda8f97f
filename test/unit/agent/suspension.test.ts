// What becomes of a pod that is blamed for an agent's end, and of its namespace.
import type { V1Pod } from '@kubernetes/client-node';
import { expect, it } from 'vitest';
import { FakeNode, type FakePod, OK, UNAVAILABLE } from '../../support/agent/fake-node.js';

const READY = { httpGet: { port: 80 }, periodSeconds: 1 };
const MINUTE = 60_000;
const stateOf = (pod: FakePod) => `${pod.condition()!.status} ${pod.condition()!.reason!}`;
const warnings = ({ events }: FakePod) => events.filter(({ reason }) => reason === 'ProbeSuspended');
const ownedBy = (uid: string) => (pod: V1Pod) =>
  (pod.metadata!.ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: uid, uid, controller: true }]);

async function passing(node: FakeNode, name: string, change?: (pod: V1Pod) => unknown): Promise<FakePod> {
  const pod = node.start(name, { ready: READY }, change);
  pod.replyWith(OK);
  await node.clock.advance(1000);
  return pod;
}

/** Those of the pods that get an attempt in the next 3 s. */
async function probed(node: FakeNode, ...pods: FakePod[]): Promise<string[]> {
  const since = node.clock.now();
  await node.clock.advance(3000);
  return pods.filter(({ arrivals }) => arrivals.at(-1)! > since).map(({ object }) => object.metadata!.name!);
}

it('leaves the pod out for five minutes, and then ten, and its neighbour as it was', async () => {
  const node = new FakeNode();
  const [culprit, neighbour] = [await passing(node, 'culprit'), await passing(node, 'neighbour')];
  await node.crashIn(culprit);
  expect([await probed(node, culprit, neighbour), culprit.hasHelper]).toEqual([['neighbour'], false]);
  const metrics = await node.metrics();
  expect(metrics.sum('nsprobe_suspended_pods', { namespace: 'shop' })).toBe(1);
  expect(metrics.sum('nsprobe_agent_restarts_total', { cause: 'crash' })).toBe(1);
  const message = expect.stringMatching(
    /until 2026-01-01T00:05:02Z, or until its probes are edited: .* crashed/,
  ) as string;
  expect(warnings(culprit)).toMatchObject([{ type: 'Warning', message }]);

  await node.clock.advance(5 * MINUTE);
  expect(
    culprit.writes.map(({ at, condition }) => [Math.round(at / 1000), condition!.status, condition!.reason]),
  ).toEqual([
    [0, 'True', 'ProbeSucceeded'],
    [32, 'True', 'Unverified'],
    [expect.closeTo(303, -0.7), 'True', 'ProbeSucceeded'],
  ]);
  expect((await node.metrics()).sum('nsprobe_suspended_pods')).toBe(0);
  await node.crashIn(culprit);
  await node.clock.advance(9.9 * MINUTE);
  expect(await probed(node, culprit)).toEqual([]);
  await node.clock.advance(0.1 * MINUTE);
  expect(await probed(node, culprit)).toEqual(['culprit']);
  expect([neighbour.history, neighbour.events]).toEqual([['1001 ProbeSucceeded'], []]);
});

it('lasts through a restart of the agent and an edit of something else, and ends with an edit of its probes', async () => {
  const node = new FakeNode();
  const culprit = await passing(node, 'culprit');
  await node.crashIn(culprit);
  await node.restartAgent();
  node.update(culprit, ({ metadata }) => (metadata!.annotations!.other = 'x'));
  expect(await probed(node, culprit)).toEqual([]);
  node.annotate(culprit, { ready: { ...READY, timeoutSeconds: 2 } });
  await node.restartAgent();
  expect(await probed(node, culprit)).toEqual(['culprit']);
});

it('cannot be ended by an edit from the fourth time on', async () => {
  const node = new FakeNode();
  const culprit = await passing(node, 'culprit');
  const wasProbed = [];
  for (const timeoutSeconds of [2, 3, 4, 5]) {
    await node.crashIn(culprit);
    node.annotate(culprit, { ready: { ...READY, timeoutSeconds } });
    wasProbed.push((await probed(node, culprit)).length);
  }
  expect(wasProbed).toEqual([1, 1, 1, 0]);
  expect(warnings(culprit).at(-1)!.message).not.toContain('edited');
});

it('says at once that nothing checks a False, or a gate with no condition', async () => {
  const node = new FakeNode();
  const failing = await passing(node, 'failing');
  failing.replyWith(UNAVAILABLE);
  await node.clock.advance(5000);
  const { lastTransitionTime } = failing.condition()!;
  await node.crashIn(failing);
  const fresh = node.start('fresh', { ready: READY });
  await node.crashIn(fresh);
  expect([stateOf(failing), stateOf(fresh)]).toEqual(['False Unverified', 'False Unverified']);
  expect(failing.condition()!.lastTransitionTime).toBe(lastTransitionTime);
  const writes = failing.writes.length;
  await node.clock.advance(MINUTE);
  expect(failing.writes).toHaveLength(writes);
});

it('clears a True whose container restarts, stops no container, and leaves Released alone', async () => {
  const node = new FakeNode();
  const culprit = await passing(node, 'culprit');
  node.annotate(culprit, { live: { ...READY, type: 'liveness', container: 'app' } });
  await node.crashIn(culprit);
  culprit.replyWith(UNAVAILABLE);
  await node.clock.advance(5000);
  node.restart(culprit);
  await node.clock.advance(1000);
  expect(stateOf(culprit)).toBe('False Unverified');

  const lastProbeTime = new Date(node.clock.wallTime());
  node.update(culprit, () =>
    Object.assign(culprit.condition()!, { status: 'True', reason: 'Released', lastProbeTime }),
  );
  await node.clock.advance(MINUTE);
  expect([stateOf(culprit), culprit.stops]).toEqual(['True Released', []]);
});

it('reads nothing of a pod that ends an agent while it is suspended', async () => {
  const node = new FakeNode();
  const culprit = await passing(node, 'culprit');
  await node.crashIn(culprit);
  await node.crashIn(culprit);
  node.annotate(culprit, { ready: { ...READY, timeoutSeconds: 2 } });
  await node.clock.advance(MINUTE);
  expect([await probed(node, culprit), culprit.writes.length, warnings(culprit).length]).toEqual([[], 1, 2]);
});

it("after three pods, goes for their siblings and the namespace's new pods, and after six blames for all its pods", async () => {
  const node = new FakeNode();
  const replicas: FakePod[] = [];
  for (let index = 0; index < 4; index++) replicas.push(await passing(node, `replica-${index}`, ownedBy('bad')));
  const old: FakePod[] = [];
  for (let index = 0; index < 4; index++) old.push(await passing(node, `old-${index}`, ownedBy(`good-${index}`)));
  for (const replica of replicas.slice(0, 2)) await node.crashIn(replica);
  expect(await probed(node, ...replicas)).toEqual(['replica-2', 'replica-3']);

  await node.crashIn(replicas[2]!);
  const [fresh, edited] = [await passing(node, 'fresh'), await passing(node, 'edited')];
  const elsewhere = await passing(node, 'elsewhere', ({ metadata }) => (metadata!.namespace = 'other'));
  node.annotate(edited, { ready: { ...READY, timeoutSeconds: 2 } });
  expect(await probed(node, ...replicas, old[0]!, fresh, edited, elsewhere)).toEqual(['old-0', 'edited', 'elsewhere']);
  expect([stateOf(fresh), warnings(fresh)[0]!.message]).toEqual([
    'False Unverified',
    expect.stringContaining('3 pods of this namespace'),
  ]);
  await node.clock.advance(5 * MINUTE);
  expect(stateOf(fresh)).toBe('True ProbeSucceeded');

  for (const pod of [replicas[0]!, ...old.slice(0, 2)]) await node.crashIn(pod);
  node.annotate(old[0]!, { ready: { ...READY, timeoutSeconds: 2 } });
  expect(await probed(node, ...old, fresh, elsewhere)).toEqual(['elsewhere']);
});

it('notes whose bytes are being handled, and beats twice a second', async () => {
  const node = new FakeNode();
  const seen = { beats: 0, pod: '', atReply: [] as string[] };
  Object.assign(node.notes, { beat: () => seen.beats++, handling: ({ name }: { name: string }) => (seen.pod = name) });
  for (const name of ['a', 'b']) {
    node.start(name, { ready: READY }).answer = (socket) =>
      node.clock.after(10, () => {
        seen.pod = '';
        socket.push(OK);
        seen.atReply.push(seen.pod);
      });
  }
  await node.clock.advance(1900);
  expect(seen).toMatchObject({ beats: 3, atReply: ['a', 'b', 'a', 'b'] });
});
