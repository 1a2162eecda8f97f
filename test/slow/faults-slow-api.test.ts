import { beforeAll, expect, it } from 'vitest';
import { cluster, describeCluster, useNamespace, waitFor } from '../support/cluster/index.js';
import { hangWebhook } from '../support/faults/hung-webhook.js';
import { reasonsOf, startPod, waitForWrites, writesIn } from '../support/faults/observe.js';
import { countFromNow } from '../support/faults/outage.js';

const POLL = { intervalMs: 400 };
const DROPPED = 504;
const metrics = () => cluster.agent.metrics();

describeCluster('an API server that takes longer over a write than the agent waits to retry', () => {
  const [steady, passing] = [useNamespace('faults-slow'), useNamespace('faults-slow-once')];
  const [held, free] = [useNamespace('faults-held-event'), useNamespace('faults-free-event')];
  beforeAll(() => cluster.agent.deploy());

  it('stores each verdict and its Event, in order', async () => {
    const app = await startPod(steady, 'web');
    const [counts, since] = [await countFromNow(metrics), Date.now()];
    const stored = () => reasonsOf(writesIn(steady, { since }).filter(({ code }) => code === 200));
    await hangWebhook(steady, 'web', 10, ['pods/status', 'events']);

    await app.setMode('503');
    await waitFor('the write to be overdue', async () => (await counts()).failedWrites > 0, POLL);
    await app.setMode('ok');
    await waitFor('both verdicts', () => stored().length >= 2, POLL);
    await waitForWrites(metrics);
    expect(stored()).toEqual(['ProbeFailed', 'ProbeSucceeded']);
    await steady.waitForReady('web');
    const announced = async () => (await steady.events('web')).some(({ reason }) => reason === 'ProbeSucceeded');
    await waitFor('the last Event', announced, POLL);
  });

  it('drops a slow write that a newer one has overtaken', async () => {
    const app = await startPod(passing, 'web');
    await waitForWrites(metrics);
    const since = Date.now();
    const webhook = await hangWebhook(passing, 'web', 30);

    await app.setMode('503');
    await waitFor('the write to be held', () => webhook.calls > 0);
    await app.setMode('ok');
    await webhook.remove();
    const heldWrite = () => writesIn(passing, { since }).find((write) => reasonsOf([write]).includes('ProbeFailed'));
    expect((await waitFor('the held write to end', heldWrite, POLL)).code).toBe(DROPPED);
    await waitForWrites(metrics);
    await passing.waitForReady('web');
  });

  it("holds one namespace's Event: another's goes ahead", async () => {
    const [heldApp, freeApp] = await Promise.all([startPod(held, 'web'), startPod(free, 'web')]);
    const webhook = await hangWebhook(held, 'web', 30, ['pods/status', 'events']);
    const since = Date.now();
    await heldApp.setMode('503');
    await waitFor('its write and its Event to be held', () => webhook.calls >= 2);

    await freeApp.setMode('503');
    // The audit log has a request once it has ended.
    const ended = () => cluster.agent.requests(since).filter(({ resource }) => resource === 'events');
    await waitFor("the other namespace's Event", () => ended().some(({ namespace }) => namespace === free.name), POLL);
    expect(ended()).toMatchObject([{ namespace: free.name, code: 201 }]);
  });
});
