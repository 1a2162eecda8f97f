import fc from 'fast-check';
import { expect, it } from 'vitest';
import { formatAge, formatJson, formatTable } from '../../../src/cli/shared/print.js';

const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom('\n', '\u001b', '\u009b', '\u202e'), fc.string({ unit: 'binary' })),
});

it('a cell never adds a line or a control character', () => {
  const property = fc.property(anyText, (text) => {
    expect(formatTable([['A', (row) => row]], [text])).toMatch(/^A\n[^\p{Cc}\p{Cf}]+$/u);
  });
  fc.assert(property, { seed: 1 });
});

it('JSON is plain ASCII and loses nothing', () => {
  const property = fc.property(anyText, (text) => {
    expect(formatJson(text)).toMatch(/^[ -~]+$/);
    expect(JSON.parse(formatJson(text))).toBe(text);
  });
  fc.assert(property, { seed: 1 });
});

it.each([
  [-5, '0s'],
  [119, '119s'],
  [120, '2m'],
  [7200, '2h'],
  [3 * 86_400, '3d'],
])('an age of %i s is %s', (seconds, age) => {
  expect(formatAge('1970-01-01T00:00:00Z', seconds * 1000)).toBe(age);
});
