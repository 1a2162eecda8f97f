import { beforeAll, expect, it } from 'vitest';
import { BULK_NAMES } from '../corners/bulk.js';
import type { Result } from '../corners/corners.js';
import { corners, faultsIn } from '../corners/run.js';

// `npm run corners` does the same with more shapes, and with pods as large as the API server stores.
let results: Result[];
beforeAll(async () => {
  // Parsing YAML is slow, so lint's pods are smaller.
  results = await corners(BULK_NAMES.length, 24, { agent: 400_000, webhook: 400_000, lint: 50_000 });
}, 240_000);

it.each(['agent', 'webhook', 'lint'])('the work and memory of %s grow no faster than a pod', (driver) => {
  const own = results.filter((result) => result.driver === driver);
  expect(faultsIn(own)).toEqual([]);
  // Pods that were turned away at once would show nothing. Only one with too many probes gives the webhook no work.
  const idle = own.filter(({ large, shape }) => large.done === 0 && !shape.startsWith('excess probes'));
  expect([own.length, idle]).toEqual([BULK_NAMES.length, []]);
});
