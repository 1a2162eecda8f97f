import { readdirSync, readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { describe, expect, it } from 'vitest';
import { convertManifest } from '../../src/manifests/convert.js';
import { lintManifest } from '../../src/manifests/lint.js';
import { parseDocuments } from '../../src/yaml/documents.js';
import { tool } from '../support/cluster/tools/index.js';
import { run } from '../support/run.js';

const LENIENT = new URL('../fixtures/manifests/lenient/', import.meta.url);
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

  it.each(['---# a comment\n', '---#\n', '---#a: b\r\n', '---\n\uFEFF', '--- # a\r\n\uFEFF# b\n'])(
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
