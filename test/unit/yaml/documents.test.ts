import { Lexer, stringify } from 'yaml';
import { describe, expect, it, vi } from 'vitest';
import { convertManifest } from '../../../src/manifests/convert.js';
import { lintManifest } from '../../../src/manifests/lint.js';
import { ManifestError } from '../../../src/yaml/located.js';

describe('input past a limit', () => {
  const lines = (count: number, line: (index: number) => string) => Array.from({ length: count }, (_, at) => line(at));
  const bomb = ['a0: &a0 [x]', ...lines(5, (at) => `a${at + 1}: &a${at + 1} [${`*a${at},`.repeat(8)}]`)].join('\n');
  const chain = lines(60, (at) => `a${at}: &a${at} ${'['.repeat(150)}${at ? `*a${at - 1}` : 1}${']'.repeat(150)}`);

  it.each([
    ['indentation', lines(5000, (at) => `${' '.repeat(at)}a:`).join('\n'), 'levels deep'],
    ['brackets', '['.repeat(100_000), 'levels deep'],
    ['dashes', '- '.repeat(100_000), 'levels deep'],
    ['a chain of aliases', chain.join('\n'), 'levels deep'],
    ['many small bombs', lines(20, () => bomb).join('\n---\n'), 'aliases stand for'],
    ['one document', `a: ${'x'.repeat(17 * 2 ** 20)}`, 'over 16 MiB'],
  ])('is refused: %s', (_, text, message) => {
    for (const read of [lintManifest, convertManifest]) {
      expect(() => read(text)).toThrow(ManifestError);
      expect(() => read(text)).toThrow(message);
    }
  });
});

describe.each([
  ['YAML', (list: object) => stringify(list, { aliasDuplicateObjects: false, indentSeq: false })],
  ['JSON', (list: object) => JSON.stringify(list, null, 4)],
])('a List in %s', (_, print) => {
  const spec = { containers: [{ name: 'app', readinessProbe: { httpGet: { port: 80 } } }] };
  const pair = [
    { kind: 'Deployment', metadata: { name: 'a' }, spec: { template: { spec } } },
    { kind: 'Pod', metadata: { name: 'b' }, spec },
  ];

  it('has each character parsed as often, however long it is', () => {
    const passesOver = (pairs: number) => {
      const text = print({ kind: 'List', items: Array.from({ length: pairs }, () => pair).flat() });
      const lex = vi.spyOn(Lexer.prototype, 'lex');
      const converted = convertManifest(text);
      const parsed = lex.mock.calls.reduce((sum, [source]) => sum + source.length, 0);
      lex.mockRestore();
      expect(lintManifest(converted.text)).toMatchObject({ probes: 2 * pairs, findings: [] });
      return parsed / text.length;
    };
    expect(passesOver(100)).toBeCloseTo(passesOver(50), 1);
  });
});
