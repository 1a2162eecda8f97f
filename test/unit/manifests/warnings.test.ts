import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { convertManifest } from '../../../src/manifests/convert.js';
import { lintManifest } from '../../../src/manifests/lint.js';

const http = { httpGet: { port: 80 } };
const yaml = (value: object) => stringify(value, { aliasDuplicateObjects: false });
const pod = (container: object, annotations = {}) =>
  yaml({ kind: 'Pod', metadata: { name: 'a', annotations }, spec: { containers: [{ name: 'app', ...container }] } });
const INGRESS = '---\nkind: Ingress\nmetadata: {name: a}\n';
const CONSUL = { 'consul.hashicorp.com/connect-inject': 'true' };
const reasonsOf = ({ warnings }: { warnings: { reason: string }[] }) => warnings.map(({ reason }) => reason).sort();
const both = pod({ readinessProbe: http, livenessProbe: http });

it.each<[string, string, object, string[]]>([
  ['liveness with the same thresholds', both, {}, ['ContainersReady', 'LivenessFirst']],
  ['the same twice', `${both}---\n${both}`, {}, ['ContainersReady', 'LivenessFirst']],
  ['liveness that moves too', both, { liveness: true }, ['ContainersReady']],
  [
    'later liveness',
    pod({ readinessProbe: http, livenessProbe: { ...http, failureThreshold: 4 } }),
    {},
    ['ContainersReady'],
  ],
  ['an Ingress', pod({ readinessProbe: http }) + INGRESS, {}, ['ContainersReady', 'Ingress']],
  ['an Ingress and no readiness', pod({ livenessProbe: http }) + INGRESS, { liveness: true }, []],
  ['Consul', pod({ readinessProbe: http }, CONSUL), {}, ['Consul', 'ContainersReady']],
  ['Consul and localhost', pod({ readinessProbe: http }, CONSUL), { host: 'localhost' }, ['ContainersReady']],
])('both commands warn alike of %s', (_, text, options, reasons) => {
  const converted = convertManifest(text, options);
  expect([reasonsOf(converted), reasonsOf(lintManifest(converted.text))]).toEqual([reasons, reasons]);
  expect(reasonsOf(lintManifest(text))).toEqual([]);
});

it('warns of the ciphers of curl -k', () => {
  const text = pod({ readinessProbe: { exec: { command: ['curl', '-fk', 'https://localhost'] } } });
  expect(reasonsOf(convertManifest(text))).toContain('OldTls');
});

it("leaves nsprobe's own DaemonSet, and warns of a gate on it", () => {
  const text = readFileSync(new URL('../../../deploy/nsprobe.yaml', import.meta.url), 'utf8');
  const converted = convertManifest(text, { liveness: true, startup: true });
  expect([converted.text, reasonsOf(converted)]).toEqual([text, ['OwnPod']]);
  expect(new Set(converted.notes.map(({ outcome }) => outcome))).toEqual(new Set(['skipped']));
  const gated = convertManifest(both).text.replace(
    'metadata:',
    'metadata:\n  labels: {app.kubernetes.io/name: nsprobe}',
  );
  expect(reasonsOf(lintManifest(gated))).toContain('OwnPod');
});

it("reads an operator's podMetadata, and leaves its containers", () => {
  const annotations = { 'nsprobe.io/good': 'httpGet: {port: web}', 'nsprobe.io/typo': 'httpGett: {port: web}' };
  const spec = { podMetadata: { annotations }, containers: [{ name: 'proxy', readinessProbe: http }] };
  const text = yaml({ kind: 'Prometheus', metadata: { name: 'a' }, spec });
  const [linted, converted] = [lintManifest(text), convertManifest(text)];
  expect(linted).toMatchObject({ probes: 2, findings: [{ key: 'nsprobe.io/typo', reason: 'InvalidProbe', line: 8 }] });
  expect(converted).toMatchObject({ text, notes: [{ container: 'proxy', outcome: 'skipped' }] });
  expect([reasonsOf(linted), reasonsOf(converted)]).toEqual([['Operator'], ['Operator']]);
});
