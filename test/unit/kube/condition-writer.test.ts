import { expect, it } from 'vitest';
import type { ApiClient } from '../../../src/kube/client.js';
import { ConditionWriter } from '../../../src/kube/condition-writer.js';
import { WriteQueue } from '../../../src/kube/write-queue.js';
import { conditionWith, KEY } from '../agent/fixtures.js';

// A real API server cannot be made to deliver versions in a chosen order.
async function afterWritingVersion100() {
  const sent: unknown[] = [];
  const request = (_method: string, _path: string, body: unknown) => {
    sent.push(body);
    return Promise.resolve({ metadata: { resourceVersion: '100' } });
  };
  const context = { client: { request } as unknown as ApiClient, queue: new WriteQueue(), onWrite: () => undefined };
  const writer = new ConditionWriter({ namespace: 'shop', name: 'web', uid: 'u' }, context);
  writer.want(KEY, conditionWith('ProbeSucceeded'), 1000);
  await writer.flush();
  return { writer, sent };
}

it('does not take a watch that lags its own write for another writer', async () => {
  const { writer, sent } = await afterWritingVersion100();
  writer.observe([], '99');
  await writer.flush();
  expect(sent).toEqual([{ metadata: { uid: 'u' }, status: { conditions: [conditionWith('ProbeSucceeded')] } }]);
});

it('believes a list whose versions went back', async () => {
  const { writer, sent } = await afterWritingVersion100();
  writer.forgetVersion();
  writer.observe([], '7');
  await writer.flush();
  expect(sent).toHaveLength(2);
});
