import { expect, it } from 'vitest';
import { OK, onePod } from '../../support/agent/fake-node.js';

it('a watch that is open but silent leads to one list, which brings what was missed and is no error', async () => {
  const probe = { httpGet: { port: 80 } };
  const { node, pod, clock } = onePod({ ready: probe }, OK);
  await clock.advance(1000);
  node.api.muteWatch();
  node.annotate(pod, { added: probe });
  await clock.advance(60_000);
  expect(pod.condition('added')).toBeUndefined();

  await clock.advance(40_000);
  expect(pod.condition('added')?.reason).toBe('ProbeSucceeded');
  expect(node.api.lists).toHaveLength(2);
  const metrics = await node.metrics();
  expect(metrics.errors('watch')).toBe(0);
  const contactAt = metrics.sum('nsprobe_watch_last_contact_timestamp_seconds');
  expect(contactAt).toBeGreaterThanOrEqual(Math.floor(node.api.lists[1]! / 1000));
});
