import { readdirSync, readFileSync } from 'node:fs';
import { Lexer, stringify } from 'yaml';
import { describe, expect, it, vi } from 'vitest';
import { convertManifest } from '../../../src/manifests/convert.js';
import { lintManifest } from '../../../src/manifests/lint.js';
import { parseDocuments } from '../../../src/yaml/documents.js';
import { ManifestError } from '../../../src/yaml/located.js';
import { tool } from '../../support/cluster/tools/index.js';
import { run } from '../../support/run.js';

const LENIENT = new URL('../../fixtures/manifests/lenient/', import.meta.url);
const valueOf = (text: string) => [...parseDocuments(text)][0]!.root.value;

async function kubectlsValueOf(input: string): Promise<unknown> {
  const patch = 'patch --local -f - --type merge -p {} -o json'.split(' ');
  return JSON.parse((await run([await tool('kubectl'), ...patch], { input })).stdout);
}

describe('what only kubectl takes for YAML', () => {
  const head = 'apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n';
  const probed = '  containers:\n  - name: app\n    readinessProbe: {httpGet: {\nport: 80 # a ] comment\n}}\n';
  const texts = [
    ...readdirSync(LENIENT).map((name) => readFileSync(new URL(name, LENIENT), 'utf8')),
    `${head}  annotations: {\n  a: it's, b: "]",\nc: 'one\n\ntwo ''[''\n' }\nspec:\n${probed}`,
    `${head}  annotations:\n    a: |\n      "open [\n    b: plain\n      "open [\n    c: "x\\\ny"\nspec:\n${probed}`,
  ];

  it.each(texts)('is read as kubectl reads it, before and after converting: case %#', async (text) => {
    expect(valueOf(text)).toEqual(await kubectlsValueOf(text));
    const converted = convertManifest(text).text;
    expect(await kubectlsValueOf(converted)).toEqual(valueOf(convertManifest(stringify(valueOf(text))).text));
    expect(lintManifest(converted)).toMatchObject({ probes: 1, findings: [] });
  });

  it.each(['---# a comment\n', '---#\n', '---#a: b\r\n'])(
    'such as %j between documents, separates them and is kept',
    async (line) => {
      const pod = `${head}spec:\n${probed}`;
      const text = pod + line + pod.replace('web', 'db');
      const names = await run([await tool('kubectl'), ...'patch --local -f - --type merge -p {} -o name'.split(' ')], {
        input: text,
      });
      expect([names.stdout, lintManifest(text).podTemplates]).toEqual(['pod/web\npod/db\n', 2]);
      const converted = convertManifest(pod).text;
      expect(convertManifest(text).text).toBe(converted + line + converted.replace('web', 'db'));
    },
  );

  it('leaves a later mistake its own line', () => {
    expect(() => valueOf('a:\n  b: [\n1\n]\nc: d: e\n')).toThrow(expect.objectContaining({ line: 5 }) as Error);
  });
});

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
