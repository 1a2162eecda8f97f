import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { convertManifest, type ConvertOptions } from '../../../src/manifests/convert.js';
import { lintManifest } from '../../../src/manifests/lint.js';

const fixture = (name: string) => readFileSync(new URL(`../../fixtures/manifests/${name}`, import.meta.url), 'utf8');
const meaning = (text: string): unknown[] =>
  parseAllDocuments(text, { merge: true }).map((doc) => doc.toJS() as unknown);

/** Every conversion must pass lint, and be the last. */
function convert(text: string, options?: ConvertOptions) {
  const result = convertManifest(text, options);
  expect(lintManifest(result.text).findings).toEqual([]);
  expect(convertManifest(result.text, options).text).toBe(result.text);
  return { ...result, outcomes: result.notes.map((note) => note.key ?? note.outcome) };
}

const TCP = { tcpSocket: { port: 80 } };
const pod = (container: object, spec: object = {}, metadata?: object) =>
  stringify({ kind: 'Pod', metadata, spec: { containers: [{ name: 'app', ...container }], ...spec } });

describe('the text', () => {
  it('changes only where a probe, an annotation or a gate is', () => {
    const { text, notes } = convert(fixture('web.yaml'));
    expect(text).toBe(fixture('web.converted.yaml'));
    expect(notes.map(({ line, container, outcome }) => [line, container, outcome])).toEqual([
      [20, 'app', 'converted'],
      [26, 'app', 'skipped'],
      [28, 'metrics', 'converted'],
    ]);
  });

  it.each(['', '# nothing\n', '---\n---\n', 'kind: ConfigMap\ndata: {a:   b}\n...\n# end'])('stays %j', (text) => {
    expect(convert(text).text).toBe(text);
  });

  it('stays JSON, in a stream of objects too', () => {
    const object = parse(pod({ readinessProbe: TCP }, {}, { annotations: {} })) as object;
    for (const indent of [0, 4, '\t']) {
      const json = `${JSON.stringify(object, null, indent)}\n`;
      const { text } = convert(json);
      expect([JSON.parse(text)]).toEqual(meaning(convert(stringify(object)).text));
      expect(convert(json + json).text).toBe(text + text);
    }
  });

  const CONTAINERS = '  containers:\n  - name: a\n    readinessProbe: {tcpSocket: {port: 80}}';
  it.each([
    `kind: Pod\nmetadata: {} # c\nspec:\n${CONTAINERS}`,
    `kind: Pod\nmetadata:\n  annotations: # c\nspec:\n  readinessGates: []\n${CONTAINERS}\n`,
    `kind: Pod\nmetadata:\n  annotations:\nspec:\n${CONTAINERS} # c\n  readinessGates: ~`,
    `kind: Pod\nspec:\n${CONTAINERS}\nmetadata:\n  annotations:\n    a: |\n      # text\n\n# c\n`,
    `kind: Pod\nmetadata: {annotations: {a: b, }}\nspec:\n  readinessGates: [{conditionType: x/y}] # c\n${CONTAINERS}`,
    `- spec:\n${CONTAINERS.replace(/^/gm, '  ')} # c\n  kind: Pod`,
    `%YAML 1.1\n---\n  kind: Pod # c\n  spec:\n${CONTAINERS.replace(/^/gm, '  ')}\n...\n`,
    `kind: Pod\r\nmetadata:\n  name: a\r\nspec: # c\r\n${CONTAINERS}\r\n`,
    '{kind: Pod, spec: {containers: [{name: a, # c\n  readinessProbe: {tcpSocket: {port: 80}}}]}}',
    '{kind: Pod, metadata: , spec: {containers: [{readinessProbe: {tcpSocket: {port: 80}}, # c\n name: a}]}}',
    'kind: Pod\nspec:\n  containers:\n  - readinessProbe: # c\n      tcpSocket:\n        port: 80\n\n    name: a',
  ])('keeps its comment in %j', (before) => {
    const { text, outcomes } = convert(before);
    expect(outcomes).toEqual(['nsprobe.io/ready']);
    expect(text.split('# c')).toHaveLength(before.split('# c').length);
  });

  it('means the same in any layout', () => {
    const probe = fc.constantFrom(
      undefined,
      TCP,
      { exec: { command: ['curl', '-f', 'localhost'] } },
      { exec: { command: ['ls', '.'] } },
    );
    const labels = { app: 'web' };
    const template = fc.record({
      metadata: fc.constantFrom(
        undefined,
        null,
        {},
        { labels },
        { annotations: labels, labels },
        { annotations: { a: 'b\nc\n' } },
      ),
      spec: fc.record({
        containers: fc
          .array(fc.record({ readinessProbe: probe, livenessProbe: probe }), { minLength: 1, maxLength: 3 })
          .map((list) => list.map((probes, index) => ({ ...probes, name: `c${index}` }))),
        readinessGates: fc.constantFrom(undefined, [], [{ conditionType: 'x/y' }]),
      }),
    });
    const layout = fc.record({
      indent: fc.integer({ min: 2, max: 4 }),
      indentSeq: fc.boolean(),
      collectionStyle: fc.constantFrom('any' as const, 'flow' as const),
      aliasDuplicateObjects: fc.boolean(),
    });
    const property = fc.property(
      fc.array(template, { minLength: 1, maxLength: 2 }),
      layout,
      fc.boolean(),
      (templates, style, liveness) => {
        const list = { kind: 'List', items: templates.map((item) => ({ kind: 'Job', spec: { template: item } })) };
        const asJson = convertManifest(JSON.stringify(list), { liveness });
        expect(JSON.stringify(asJson.notes)).not.toContain('no edit');
        expect(meaning(convert(stringify(list, style), { liveness }).text)).toEqual([JSON.parse(asJson.text)]);
      },
    );
    fc.assert(property, { seed: 20_260, numRuns: 40 });
  });
});

describe('anchors', () => {
  const head = 'kind: Pod\nspec:\n  containers:\n';
  const probe = 'readinessProbe: {tcpSocket: {port: 80}}';

  it.each([
    `${head}  - name: a\n    readinessProbe: &p\n      tcpSocket: {port: 80}\n    livenessProbe: *p # c\n`,
    `${head}  - name: a\n    livenessProbe: &p {tcpSocket: {port: 80}}\n    readinessProbe: *p\n`,
    `${head}  - name: a\n    readinessProbe: &p {tcpSocket: {port: 80}}\n    startupProbe:\n      <<: *p\n      periodSeconds: 1\n`,
    `${head}  - name: a\n    readinessProbe: {tcpSocket: {port: &n 80}}\n    ports: [{containerPort: *n}]\n`,
    `${head}  - &a\n    name: a\n    ${probe}\n  - <<: *a\n    name: b\n    readinessProbe: {grpc: {port: 1}}\n`,
    `x: &c\n  ${probe}\n${head}  - <<: *c\n    name: a\n  - {<<: [*c, {image: i}], name: b}\n`,
    `x: &c {name: a, args: ["yes", .], ${probe}}\n${head}  - *c\n`,
    `kind: Job\nmetadata: &m\n  labels: {a: b}\nspec:\n  template:\n    metadata: *m\n    spec:\n      containers: [{name: a, ${probe}}]\n`,
    `kind: List\nitems:\n- kind: Pod\n  spec: &s\n    containers: [{name: a, ${probe}}]\n- kind: Pod\n  spec:\n    <<: *s\n    hostNetwork: true\n`,
  ])('give what the written-out manifest gives: %j', (text) => {
    const converted = convert(text);
    expect(converted.outcomes[0]).toMatch(/^nsprobe.io/);
    expect(meaning(converted.text)).toEqual(meaning(convert(JSON.stringify(meaning(text)[0])).text));
  });

  it('stay when every container that shares a probe loses it', () => {
    const { text } = convert(`${head}  - &a\n    name: a\n    ${probe}\n  - <<: *a\n    name: b\n`);
    expect(text).toContain('  - &a\n    name: a\n  - <<: *a\n    name: b\n');
  });
});

describe('a probe', () => {
  const annotationOf = (text: string, key: string): unknown =>
    parse(
      (parse(text) as { metadata: { annotations: Record<string, string> } }).metadata.annotations[`nsprobe.io/${key}`]!,
    );

  it('keeps its fields, and follows its own container', () => {
    const readinessProbe = {
      httpGet: { port: 'http', path: '/a b', scheme: 'HTTPS', httpHeaders: [{ name: 'A', value: '007, "x"' }] },
      initialDelaySeconds: 3,
      successThreshold: 2,
    };
    const { text } = convert(pod({ ports: [{ name: 'http', containerPort: 1 }], readinessProbe }));
    expect(annotationOf(text, 'ready')).toEqual({ ...readinessProbe, container: 'app' });
  });

  it("takes its command's time limit when that is shorter, and says so", () => {
    const withTimeout = (timeoutSeconds: number) =>
      convert(pod({ readinessProbe: { exec: { command: ['nc', '-zw2', '::1', '1'] }, timeoutSeconds } }));
    expect(annotationOf(withTimeout(5).text, 'ready')).toMatchObject({ timeoutSeconds: 2 });
    expect(withTimeout(5).notes[0]?.remarks).toEqual(["timeoutSeconds is now 2, the command's own limit"]);
    expect(annotationOf(withTimeout(1).text, 'ready')).toMatchObject({ timeoutSeconds: 1 });
  });

  it('is converted for liveness only when asked, gets no gate, and leaves its startup probe', () => {
    const before = pod({ livenessProbe: TCP, startupProbe: TCP });
    expect(convert(before).text).toBe(before);
    const { text, outcomes } = convert(before, { liveness: true });
    expect(outcomes).toEqual(['nsprobe.io/live', 'skipped']);
    expect(annotationOf(text, 'live')).toEqual({ type: 'liveness', ...TCP, container: 'app' });
    expect(text).not.toContain('readinessGates');
  });

  it('is converted for liveness whatever hook nsprobe can run', () => {
    for (const preStop of [{ sleep: { seconds: 1 } }, { exec: { command: ['drain'] } }, { httpGet: { port: 80 } }]) {
      const before = pod({ livenessProbe: TCP, lifecycle: { preStop } });
      expect(convert(before, { liveness: true }).outcomes).toEqual(['nsprobe.io/live']);
    }
  });

  it('is converted for startup only with all the others, as a gate, and never from a native sidecar', () => {
    const all = { liveness: true, startup: true };
    const { text } = convert(pod({ livenessProbe: TCP, startupProbe: TCP }), all);
    expect(annotationOf(text, 'startup')).toEqual({ type: 'startup', ...TCP, container: 'app' });
    expect(text.match(/conditionType: .*/g)).toEqual(['conditionType: nsprobe.io/startup']);

    const livenessProbe = { exec: { command: ['ls'] } };
    expect(convert(pod({ livenessProbe, startupProbe: TCP }), all).outcomes).toEqual(['left', 'left']);
    const initContainers = [{ name: 'proxy', restartPolicy: 'Always', readinessProbe: TCP, startupProbe: TCP }];
    expect(convert(pod({}, { initContainers }), all).outcomes).toEqual(['nsprobe.io/ready-proxy', 'left']);
  });

  it('goes to loopback with --host localhost, unless it names another host', () => {
    const hostOf = (host?: string) => {
      const { text, outcomes } = convert(pod({ readinessProbe: { tcpSocket: { port: 80, host } } }), {
        host: 'localhost',
      });
      return outcomes[0] === 'left'
        ? 'left'
        : (annotationOf(text, 'ready') as { tcpSocket: { host: string } }).tcpSocket.host;
    };
    expect([undefined, '::1', '10.0.0.1'].map(hostOf)).toEqual(['localhost', '::1', 'left']);
  });

  it('takes a free name, and a gate that waits for it', () => {
    const readinessGates = [{ conditionType: 'nsprobe.io/ready' }];
    const annotations = { 'nsprobe.io/ready': 'grpc: {port: 1}' };
    expect(convert(pod({ readinessProbe: TCP }, { readinessGates }, { annotations })).outcomes).toEqual([
      'nsprobe.io/ready-2',
    ]);
    expect(convert(pod({ readinessProbe: TCP }, { readinessGates })).text.match(/conditionType/g)).toHaveLength(1);
    const long = (end: string) => ({ name: 'a'.repeat(62) + end, restartPolicy: 'Always', readinessProbe: TCP });
    expect(new Set(convert(pod({}, { initContainers: [long('1'), long('2')] })).outcomes).size).toBe(2);
  });

  it('stops at the limit of 16', () => {
    const containers = Array.from({ length: 17 }, (_, index) => ({
      name: `c${index}`,
      readinessProbe: { grpc: { port: index + 1 } },
    }));
    expect(convert(pod({}, { containers })).outcomes.indexOf('left')).toBe(16);
  });

  it('is noted in a custom kind', () => {
    const text = stringify({
      kind: 'Rollout',
      spec: { template: { spec: { containers: [{ name: 'a', readinessProbe: TCP }] } } },
    });
    expect(convert(text).notes[0]?.remarks.join()).toContain("this kind's controller");
  });

  it.each([
    [pod({ readinessProbe: { httpGet: { host: '127.0.0.1', port: 1 } } }), 'it sets host'],
    [pod({ readinessProbe: TCP }, { hostNetwork: true }), 'hostNetwork'],
    [pod({ readinessProbe: TCP }).replace('spec:', 'spec:\n  hostNetwork: yes'), 'hostNetwork'],
    [pod({ readinessProbe: TCP }, { runtimeClassName: 'gvisor' }), 'runtime class'],
    [pod({ readinessProbe: { tcpSocket: { port: 'web' } } }), 'no port is named'],
    [pod({ readinessProbe: { exec: { command: ['sh', '-c', 'curl localhost | wc -l'] } } }), 'its shell command'],
    [pod({ livenessProbe: TCP }, { restartPolicy: 'Never' }), 'restart policy'],
    [pod({ livenessProbe: TCP, lifecycle: { preStop: { httpGet: { host: 'lb.example', port: 1 } } } }), 'preStop'],
    [
      'kind: Pod\nspec: {containers: [{name: a, readinessProbe: {grpc: {port: 1}, <<: {grpc: {port: 2}}}}]}',
      'put it first',
    ],
    [`${pod({ readinessProbe: TCP })}      readinessProbe: {grpc: {port: 1}}\n`, 'repeated keys'],
  ])('is left in %j', (before, reason) => {
    const { text, notes, outcomes } = convert(before, { liveness: true });
    expect([text, outcomes]).toEqual([before, ['left']]);
    expect(notes[0]?.remarks.join()).toContain(reason);
  });
});
