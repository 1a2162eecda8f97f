import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { lintManifest } from '../../../src/manifests/lint.js';

const found = (text: string, allowUngated = false) =>
  lintManifest(text, { allowUngated }).findings.map(({ line, reason }) => `${line} ${reason}`);

const SPEC = 'spec:\n  containers: [{name: app}]\n';
const GATE = '  readinessGates:\n  - conditionType: nsprobe.io/ready\n';
const pod = (annotations: string, rest = GATE) =>
  `kind: Pod\nmetadata:\n  annotations:\n    ${annotations}\n${SPEC}${rest}`;
const READY = 'nsprobe.io/ready: "grpc: {port: 1}"';

describe('findings', () => {
  it.each<[string, string[]]>([
    [pod(READY), []],
    [pod('nsprobe.io/live: "{type: liveness, container: app, grpc: {port: 1}}"', ''), []],
    [pod('nsprobe.io/startup: "{type: startup, container: app, grpc: {port: 1}}"', ''), []],
    [`kind: Pod\nmetadata:\n  labels: {nsprobe.io/takeover: localhost}\n${SPEC}`, []],
    ['kind: Namespace\nmetadata:\n  labels: {nsprobe.io/takeover: enabled}', []],
    ['kind: Namespace\nmetadata:\n  labels: {nsprobe.io/takeover: true}', ['3 InvalidLabel']],
    ['kind: Job\nmetadata:\n  labels: {nsprobe.io/takeover: enabled}\nspec: {template: {}}', ['3 Misplaced']],
    [pod(READY, ''), ['4 NoGate']],
    [pod('a: b'), ['8 ProbeNotDefined']],
    [pod(READY.replace('ready', 'redy')), ['4 NoGate', '8 ProbeNotDefined']],
    [pod('nsprobe.io/ready: |\n      # why\n      grpc:\n        prot: 1'), ['7 InvalidProbe']],
    [pod('nsprobe.io/ready: "grpc:\\n  prot: 1"'), ['4 InvalidProbe']],
    [pod('nsprobe.io/ready:\n      grpc: {port: 1}'), ['4 InvalidProbe']],
    [pod(READY.replace('ready', 'a b'), ''), ['4 InvalidProbe']],
    [pod(READY, `${GATE}  hostNetwork: true`), ['4 Unsupported']],
    [pod(`${READY}\n    ${READY}`), ['5 Repeated']],
    [pod(READY, '').replace('annotations', 'labels'), ['4 Misplaced']],
    [pod(READY, '').replace('Pod', 'Service'), ['4 Misplaced']],
    [`# one\n---\n---\n${pod(READY)}---\n${pod(READY, '')}`, ['16 NoGate']],
    [`x: &a {${READY}}\n${pod('<<: *a')}`, []],
  ])('%j', (text, expected) => {
    expect(found(text)).toEqual(expected);
  });

  it('can accept a probe with no gate', () => {
    expect(found(pod(READY, ''), true)).toEqual([]);
  });

  it('include an annotation on the workload in place of its template', () => {
    const metadata = { name: 'a', annotations: { 'nsprobe.io/ready': 'grpc: {port: 1}' } };
    const template = { spec: { containers: [{ name: 'app' }] } };
    const text = stringify({ kind: 'CronJob', metadata, spec: { jobTemplate: { metadata, spec: { template } } } });
    expect(lintManifest(text).findings).toMatchObject(Array(2).fill({ object: 'CronJob/a', reason: 'Misplaced' }));
  });
});

describe('pod templates', () => {
  const template = { spec: { containers: [{ name: 'a' }], readinessGates: [{ conditionType: 'nsprobe.io/a' }] } };
  const job = { kind: 'Job', spec: { template } };

  it.each<[object, number]>([
    [job, 1],
    [{ kind: 'PodTemplate', metadata: {}, template }, 1],
    [{ kind: 'CronJob', spec: { jobTemplate: { spec: { template } } } }, 1],
    [{ kind: 'List', items: [job, { kind: 'List', items: [{ kind: 'Pod', ...template }] }] }, 2],
    [{ kind: 'PodList', items: [template] }, 1],
    [{ kind: 'Custom', spec: { groups: [{ podTemplate: template }, { leaderTemplate: template }] } }, 2],
    [{ kind: 'Custom', spec: { template: { spec: { template } } } }, 1],
    [{ kind: 'Prometheus', ...template }, 0],
    [{ kind: 'Custom', spec: { template: 'text', a: { template: { metadata: 'x', spec: 5 } } } }, 0],
    [[job, job], 2],
  ])('are found in %j', (object, count) => {
    for (const text of [stringify(object), JSON.stringify(object, null, '\t')]) {
      expect(lintManifest(text)).toMatchObject({ podTemplates: count, findings: { length: count } });
    }
  });
});

describe('a broken manifest', () => {
  const bomb = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join('\n');

  it.each([
    ['a: 1\n---\nb:\n\tc: 1', 4, 'tab'],
    ['a:\n  b: 1\n c: 2', 3, 'not valid YAML'],
    ['a: 1\nb: "x\nc: 2\nd: 3\n', 2, 'quote'],
    ['{\n  "a": 1\n  "b": 2\n}', 2, 'comma'],
    ['a: 1\n{{- if .Values.b }}\nb: 2', 2, 'helm template'],
    ['```yaml\na: 1\n```', 1, 'Markdown'],
    ['// why\n{\n"a": 1}', 1, 'comments'],
    ['a: 1\nb:\u00a02\nc: 3', 2, 'no-break space'],
    ['a: 1\nb: *c', 2, 'no anchor "c"'],
    ['a: &a\n  b: *a', 2, 'inside its own anchor'],
    [`a0: &a0 x\n${bomb}`, 7, 'aliases stand for'],
    ['['.repeat(300) + ']'.repeat(300), 1, 'nested'],
    ['kind: Pod\nspec:\n  containers:\n    name: a', 3, 'spec.containers must be a list'],
    [`kind: Pod\n${SPEC}  readinessGates: [nsprobe.io/a]`, 4, 'spec.readinessGates[0] must be a mapping'],
  ])('gets its line: %j', (text, line, message) => {
    expect(() => lintManifest(text)).toThrow(message);
    expect(() => lintManifest(text)).toThrow(expect.objectContaining({ line }));
  });
});
