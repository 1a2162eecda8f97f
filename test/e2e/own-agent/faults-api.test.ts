import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { Api, ApiError, cluster, condition, describeCluster, waitFor } from '../../support/cluster/index.js';
import { installAccountOnly, tokenBoundTo } from '../../support/faults/account.js';
import { errorEvent, type ProxiedRequest, refusal } from '../../support/faults/api-proxy.js';
import { probe, READY, reasonsOf, waitForVerdict, waitForWrites, writesIn } from '../../support/faults/observe.js';
import { countFromNow, type Counts, RECOVERY_BOUND_MS, rideOut, startOutagePods } from '../../support/faults/outage.js';
import { mountInAgent } from '../../support/faults/own-agent.js';
import { it, type Rig } from '../../support/faults/rig.js';

/** Node.js rounds its timers and Date.now() to whole milliseconds. */
const CLOCK_ROUNDING_MS = 2;

/** Returns the requests that the agent made during the outage, and its length in seconds. */
async function proxyOutage(rig: Rig, begin: () => void, until: (counts: Counts) => boolean) {
  const { ns, proxy, metrics } = rig;
  await rig.startAgent();
  const apps = await startOutagePods(ns);
  const began = Date.now();
  let during: ProxiedRequest[] = [];
  let seconds = 0;
  const end = () => {
    during = proxy.since(began);
    seconds = (Date.now() - began) / 1000;
    proxy.recover();
  };
  const writes = await rideOut(ns, apps, { metrics, begin, end, until });
  expect(reasonsOf(writes.filter(({ pod }) => pod === 'flaps'))).not.toContain('ProbeFailed');
  return { seconds, made: (kind: ProxiedRequest['kind']) => during.filter((request) => request.kind === kind) };
}

/** The server no longer has the agent's version, so only a new list gets it a watch. */
function expireWatch({ proxy }: Rig): number {
  const expiredAt = Date.now();
  const relisted = () => proxy.since(expiredAt, 'list').length > 0;
  proxy.intercept = ({ kind }) => (kind === 'watch' && !relisted() ? errorEvent(410) : undefined);
  proxy.endWatches(errorEvent(410));
  return expiredAt;
}

describeCluster('an API server in trouble', () => {
  beforeAll(installAccountOnly);

  describe.concurrent('through a proxy', () => {
    it('answers 429: the agent waits as long as it is asked to', async ({ rig }) => {
      const begin = () => {
        rig.proxy.intercept = () => refusal(429, { 'retry-after': '3' });
        rig.proxy.endWatches();
      };
      const { seconds, made } = await proxyOutage(rig, begin, (now) => now.failedWrites >= 4 && now.watchErrors >= 4);
      // One more for a request that was on its way when the outage began.
      const mostTries = seconds / 3 + 2;
      expect(made('watch').length).toBeLessThanOrEqual(mostTries);
      expect(made('event').length).toBeLessThanOrEqual(mostTries);
      expect(made('write').length).toBeLessThanOrEqual(2 * (seconds / 3 + 1));
    });

    it('asks for a long wait: the watch, a write and an Event each wait all of it', async ({ rig }) => {
      const { ns, proxy } = rig;
      await rig.startAgent();
      const app = await rig.startPod('web');
      const since = Date.now();
      const isFirst = (kind: 'write' | 'event') => proxy.since(since, kind).length === 1;
      proxy.intercept = ({ kind }) =>
        (kind === 'write' || kind === 'event') && isFirst(kind) ? refusal(429, { 'retry-after': '12' }) : undefined;
      proxy.endWatches(errorEvent(429, { retryAfterSeconds: 12 }));
      await app.setMode('503');
      await ns.waitForReason('web', 'ProbeFailed');

      for (const kind of ['watch', 'write', 'event'] as const) {
        const times = () => [...(kind === 'watch' ? [since] : []), ...proxy.since(since, kind).map(({ time }) => time)];
        await waitFor(`another ${kind}`, () => times().length >= 2, { intervalMs: 400 });
        const [refusedAt, retriedAt] = times();
        expect(retriedAt! - refusedAt!, kind).toBeGreaterThanOrEqual(12_000 - CLOCK_ROUNDING_MS);
      }
    });

    it('answers 500: the agent backs off', async ({ rig }) => {
      const begin = () => {
        rig.proxy.intercept = () => refusal(500);
        rig.proxy.endWatches();
      };
      const { seconds, made } = await proxyOutage(rig, begin, (now) => now.failedWrites >= 8 && now.watchErrors >= 5);
      expect(made('watch').length).toBeLessThanOrEqual(4 + seconds / 2);
      expect(made('event').length).toBeLessThanOrEqual(4 + seconds / 2);
      expect(made('write').length).toBeLessThanOrEqual(4 + seconds * 2);
    });

    it('fails each watch in its stream: the agent backs off, and does not list again', async ({ rig }) => {
      const begin = () => {
        rig.proxy.intercept = ({ kind }) => (kind === 'watch' ? errorEvent(500) : undefined);
        rig.proxy.endWatches(errorEvent(500));
      };
      const { seconds, made } = await proxyOutage(rig, begin, (now) => now.watchErrors >= 6);
      expect(made('watch').length).toBeLessThanOrEqual(4 + seconds / 2);
      expect(made('list')).toEqual([]);
    });

    it('goes silent: the agent gives up the dead connections', async ({ rig }) => {
      const until = (now: Counts) => now.failedWrites >= 2 && now.watchErrors >= 1;
      await proxyOutage(rig, () => rig.proxy.blackHole(), until);
      expect(rig.proxy.swallowed).toBeGreaterThanOrEqual(3);
      expect(rig.proxy.since(0, 'watch')[0]?.httpVersion).toBe('2.0');
    });

    it('goes silent for a moment only: the agent does not wait long on what that left dead', async ({ rig }) => {
      await proxyOutage(rig, () => rig.proxy.blackHole(), Boolean);
      expect(rig.proxy.swallowed).toBeGreaterThanOrEqual(2);
    });

    it('expires the watch: one list brings what was missed, and nothing else is written', async ({ rig }) => {
      const { ns, proxy } = rig;
      await rig.startAgent();
      const app = await rig.startPod('web');
      proxy.muteWatches();
      await ns.setProbes('web', { added: probe() });
      await app.waitForConnections(5);
      expect(condition(await ns.pod('web'), 'nsprobe.io/added')).toBeUndefined();

      const since = expireWatch(rig);
      await ns.waitForReason('web', 'ProbeSucceeded', 'nsprobe.io/added');
      await app.waitForConnections(5);
      const writes = writesIn(ns, { since });
      expect(writes).toMatchObject([{ conditions: [{ type: 'nsprobe.io/added' }] }]);
      expect(writes[0]!.time - since).toBeLessThan(RECOVERY_BOUND_MS);
      expect(proxy.since(since, 'list')).toHaveLength(1);
    });

    it("never answers one pod's write: another's goes ahead", async ({ rig }) => {
      const { ns, proxy } = rig;
      await rig.startAgent();
      const [stuck, free] = await Promise.all([rig.startPod('stuck'), rig.startPod('free')]);
      const counts = await countFromNow(rig.metrics);
      let held = 0;
      proxy.intercept = ({ path }) => (path.includes('/pods/stuck/') ? () => held++ : undefined);
      await stuck.setMode('503');
      await waitFor('a write to be held', () => held > 0);

      await free.setMode('503');
      await waitFor('the other write', async () => (await counts()).landedWrites > 0, { intervalMs: 200 });
      expect(await counts(), 'the held write still waits').toMatchObject({ failedWrites: 0 });
      await ns.waitForReason('free', 'ProbeFailed');
      expect(condition(await ns.pod('stuck'), READY)?.status).toBe('True');

      const since = Date.now();
      proxy.recover();
      await ns.waitForReason('stuck', 'ProbeFailed');
      await stuck.waitForConnections(2);
      const writes = writesIn(ns, { since });
      expect(writes).toMatchObject([{ pod: 'stuck' }]);
      expect(writes[0]!.time - since).toBeLessThan(RECOVERY_BOUND_MS);
    });

    it('stores a write but loses the answer: the agent does not send it again', async ({ rig }) => {
      await rig.startAgent();
      const app = await rig.startPod('web');
      const [counts, since] = [await countFromNow(rig.metrics), Date.now()];
      rig.proxy.losesAnswers = true;
      await app.setMode('503');
      await rig.ns.waitForReason('web', 'ProbeFailed');
      await waitForWrites(rig.metrics);
      await app.waitForConnections(3);
      expect(await counts()).toMatchObject({ landedWrites: 0, failedWrites: 1 });
      expect(writesIn(rig.ns, { since })).toHaveLength(1);
    });

    it('hides that a pod was recreated until a relist: the new one inherits nothing', async ({ rig }) => {
      const { ns, proxy } = rig;
      await rig.startAgent();
      const old = await rig.startPod('web', { app: { mode: '503' } });
      proxy.muteWatches();
      proxy.intercept = ({ kind }) => (kind === 'write' ? refusal(500) : undefined);
      await old.setMode('ok');
      await waitForVerdict(rig.metrics, ns, 'web', 'ProbeSucceeded');

      // The old pod's write is still being retried when the new pod takes the name.
      await ns.deletePod('web', 0);
      const since = Date.now();
      const app = await ns.app(await ns.createPod('web', { probes: { ready: probe() }, app: { mode: '503' } }));
      proxy.recover();
      await waitFor('the late write', () => writesIn(ns, { since }).length > 0, { intervalMs: 250 });
      expect(condition(await ns.waitForRunning('web'), READY)).toBeUndefined();

      expireWatch(rig);
      await ns.waitForReason('web', 'ProbeFailed');
      await app.waitForConnections(3);
      expect(reasonsOf(writesIn(ns, { since }).filter(({ code }) => code === 200))).toEqual(['ProbeFailed']);
      expect(rig.helpers()).toMatchObject([{ netns: (await ns.mainProcess('web')).netns }]);
      const series = (await rig.metrics()).select('nsprobe_probe_status');
      expect(series).toMatchObject([{ labels: { reason: 'ProbeFailed' } }]);
    });

    it('stops taking the old token after a rotation: nothing is noticed', async ({ rig }) => {
      const { ns, proxy } = rig;
      const pods = '/api/v1/namespaces/nsprobe/pods';
      const spec = { serviceAccountName: 'nsprobe', nodeName: cluster.node.name };
      await cluster.api.post(pods, ns.manifest('token-holder', { spec }));
      const oldToken = await tokenBoundTo('Pod', 'token-holder');
      const account = join(cluster.node.state, ns.name);
      mkdirSync(account);
      copyFileSync(join(cluster.node.state, 'cert.pem'), join(account, 'ca.crt'));
      writeFileSync(join(account, 'token'), oldToken);
      await rig.startAgent({
        patch: (pod) => mountInAgent(pod, account, '/var/run/secrets/kubernetes.io/serviceaccount'),
      });
      const app = await rig.startPod('web');

      writeFileSync(join(account, 'token'), await tokenBoundTo('Node', cluster.node.name));
      await cluster.api.delete(`${pods}/token-holder?gracePeriodSeconds=0`);
      const isRefused = (error: unknown) => error instanceof ApiError && error.status === 401;
      const listAsBefore = () => new Api(cluster.node, oldToken).get(`${ns.path}/pods`).then(() => false, isRefused);
      await waitFor('the old token to be refused', listAsBefore, { intervalMs: 250 });

      const counts = await countFromNow(rig.metrics);
      const since = Date.now();
      proxy.endWatches();
      await app.setMode('503');
      await ns.waitForReason('web', 'ProbeFailed');
      await ns.setProbes('web', { added: probe() });
      await ns.waitForReason('web', 'ProbeFailed', 'nsprobe.io/added');
      await waitFor('its Event', async () => (await ns.events('web')).some(({ reason }) => reason === 'ProbeFailed'));
      expect(writesIn(ns, { since })).toMatchObject([{ code: 200 }, { code: 200 }]);
      expect(await counts()).toEqual({ landedWrites: 2, failedWrites: 0, watchErrors: 0, lostEvents: 0 });
    });
  });
});
