import { expect, test } from 'vitest';
import { PROTOCOLS } from '../fuzz/lane.js';
import { fuzz, leaksIn } from '../fuzz/run.js';

// `npm run fuzz` does the same with a million.
test('mangled replies end no process and leak nothing', { timeout: 240_000 }, async () => {
  const report = await fuzz(12_000, 2026);
  expect(report.node).toMatch(/^24\./);
  expect(leaksIn(report)).toEqual([]);
  expect(Object.keys(report.helpers).sort()).toEqual(['broken', 'failed', 'no verdict', 'passed']);
  // Replies that all fail at their first byte would show nothing.
  for (const { name } of PROTOCOLS) {
    for (const outcome of ['passed', 'bad-answer', 'hung-up', 'timeout']) {
      expect(report.protocols[name]?.[outcome], `${name}: ${outcome}`).toBeGreaterThan(0);
    }
  }
});
