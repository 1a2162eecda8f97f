import { describe, expect, test } from 'vitest';
import { CASES, RECORDED } from '../../support/probes/cases.js';
import { expectKubeletsVerdict } from '../../support/probes/kubelets-verdict.js';

test('every recorded case is here, and names are unique', () => {
  expect(RECORDED).toHaveLength(41);
  expect(new Set(CASES.map(({ name }) => name)).size).toBe(CASES.length);
});

describe.concurrent("kubelet's verdict and request", () => {
  test.each(CASES)('$name', (sample) => expectKubeletsVerdict(sample));
});
