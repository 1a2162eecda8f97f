import { describe, expect, it, vi } from 'vitest';
import { parseProbe } from '../../../src/spec/parse.js';
import { plan, planOne, podWith } from '../../support/spec/pods.js';

vi.mock('../../../src/spec/parse.js', { spy: true });

const TCP = 'tcpSocket: {port: 80}\n';
const FAST = `${TCP}periodSeconds: 0.1\n`;
const LIVE = `${TCP}type: liveness\ncontainer: app`;
const names = (count: number) => Array.from({ length: count }, (_, index) => `p${String(index).padStart(4, '0')}`);
const many = (count: number, text: string) => Object.fromEntries(names(count).map((name) => [name, text]));
const running = (entries: ReturnType<typeof plan>) => entries.filter((e) => e.probe).map((e) => e.key.split('/')[1]);

describe('containers and ports', () => {
  const spec = {
    containers: [
      {
        name: 'app',
        ports: [
          { name: 'http', containerPort: 80 },
          { containerPort: 53, protocol: 'UDP' },
        ],
      },
      { name: 'admin', ports: [{ name: 'http', containerPort: 81 }] },
    ],
    initContainers: [
      { name: 'migrate', ports: [{ name: 'db', containerPort: 5 }] },
      { name: 'proxy', restartPolicy: 'Always', ports: [{ name: 'mesh', containerPort: 15 }] },
    ],
  };

  it.each<[string, number, string[]]>([
    ['{port: 81}', 81, ['admin']],
    ['{port: mesh}', 15, ['proxy']],
    ['{port: 5}', 5, ['app', 'admin', 'proxy']],
    ['{port: 53}', 53, ['app', 'admin', 'proxy']],
    ['{port: http}\ncontainer: admin', 81, ['admin']],
    ['{port: 81}\ncontainer: proxy', 81, ['proxy']],
  ])('places %j', (text, port, containers) => {
    expect(planOne(`tcpSocket: ${text}`, spec).probe).toMatchObject({ port, containers });
  });

  it.each([
    ['{port: http}', 'several containers have a port named "http": set container'],
    ['{port: db}', 'no port is named "db" in app, admin, proxy'],
    ['{port: mesh}\ncontainer: app', 'no port is named "mesh" in app: use a number or one of http'],
    ['{port: 5}\ncontainer: migrate', 'is an init container'],
    ['{port: 5}\ncontainer: ap', 'use one of app, admin, proxy'],
  ])('refuses %j', (text, message) => {
    expect(planOne(`tcpSocket: ${text}`, spec).problem?.message).toContain(message);
  });

  it('checks ipFamily only once the IPs are known', () => {
    const both = `${TCP}ipFamily: both`;
    expect(planOne(both, {}, { podIPs: ['10.0.0.5'] }).problem?.message).toContain('the pod has no IPv6 address');
    for (const podIPs of [undefined, []]) expect(planOne(both, {}, { podIPs }).probe?.ipFamily).toBe('Both');
  });
});

describe('gates', () => {
  it("ignores others' gates and annotations, and empty annotations", () => {
    const pod = podWith({ a: '', b: ' \r\n', c: '\uFEFF# off\n' }, [], { readinessGates: [{ conditionType: 'x/y' }] });
    pod.metadata!.annotations!['other.io/ready'] = TCP;
    expect(plan(pod)).toEqual([]);
    expect(plan({})).toEqual([]);
  });

  it('lists gated probes first, each once', () => {
    expect(plan(podWith({ a: TCP, z: TCP }, ['z', 'z'])).map(({ key, gated }) => [key, gated])).toEqual([
      ['nsprobe.io/z', true],
      ['nsprobe.io/a', false],
    ]);
  });

  it.each([
    [{}, 'add it to the pod'],
    [{ 'nsprobe.io/ready': '' }, 'is empty'],
    [{ 'nsprobe.io/raedy': TCP, 'nsprobe.io/live': TCP }, 'the pod has "nsprobe.io/raedy"'],
    [{ 'nsprobe.io/readiness': TCP }, 'the pod has "nsprobe.io/readiness"'],
    [{ 'nsprobe/ready': TCP }, 'the pod has "nsprobe/ready"'],
  ])('explains a gate with no probe among %j', (annotations, message) => {
    const { problem } = plan({ spec: podWith({}, ['ready']).spec, metadata: { annotations } })[0]!;
    expect(problem?.reason).toBe('ProbeNotDefined');
    expect(problem?.message).toContain(message);
  });
});

describe('Unsupported', () => {
  const lastValid = new Map([['nsprobe.io/ready', planOne(TCP).probe!]]);

  it.each([
    [TCP, { hostNetwork: true }, {}, 'hostNetwork'],
    ['typo', { hostNetwork: true }, {}, 'hostNetwork'],
    [TCP, { runtimeClassName: 'kata-qemu' }, {}, 'runtime class "kata-qemu"'],
    [TCP, { runtimeClassName: 'my-vm' }, { unsupportedRuntimeClasses: ['vm'] }, 'runtime class'],
    [LIVE, {}, { canStopContainers: false }, '--cri-socket'],
    [LIVE, { restartPolicy: 'OnFailure' }, {}, 'restart policy'],
    [LIVE, { containers: [{ name: 'app', restartPolicy: 'Never' }] }, {}, 'restart policy'],
  ])('has no stand-in: %j in %j', (text, spec, options, message) => {
    const { probe, problem } = planOne(text, spec, { ...options, lastValid });
    expect([probe, problem?.reason]).toEqual([undefined, 'Unsupported']);
    expect(problem?.message).toContain(message);
  });

  it("covers a static pod's mirror", () => {
    const pod = podWith({ ready: TCP });
    pod.metadata!.annotations!['kubernetes.io/config.mirror'] = 'abc';
    expect(plan(pod)[0]?.problem?.reason).toBe('Unsupported');
  });

  it('does not cover other runtime classes, or a container that restarts by its own policy', () => {
    const app = { name: 'app', restartPolicy: 'Always' };
    expect(planOne(TCP, { runtimeClassName: 'nvidia' }, { unsupportedRuntimeClasses: [''] }).problem).toBeUndefined();
    expect(planOne(LIVE, { restartPolicy: 'Never', containers: [app] }).problem).toBeUndefined();
    const job = { restartPolicy: 'Never', containers: [{ name: 'job' }], initContainers: [app] };
    expect(planOne(LIVE, job).problem).toBeUndefined();
  });
});

describe('limits', () => {
  it('keeps 16 probes, the gated ones first', () => {
    const entries = plan(podWith({ ...many(16, TCP), z: TCP }, ['z']));
    expect(running(entries)).toEqual(['z', ...names(15)]);
    expect(entries[16]?.problem?.message).toContain('the pod has 17 probes and may have 16');
  });

  it('keeps 50 attempts a second, with Both counted twice', () => {
    expect(running(plan(podWith(many(6, FAST), ['p0005'])))).toEqual(['p0005', ...names(4)]);
    expect(running(plan(podWith(many(16, `${TCP}periodSeconds: 0.3`))))).toEqual(names(15));
    const entries = plan(podWith({ ...many(3, `${FAST}ipFamily: Both`), z: FAST }));
    expect(running(entries)).toEqual([...names(2), 'z']);
    expect(entries[2]?.problem?.message).toContain('60 attempts a second');
  });

  it('parses 16 of thousands of annotations, and answers few of the other keys', () => {
    vi.mocked(parseProbe).mockClear();
    const distinct = Object.keys(many(5000, '')).map((key): [string, string] => [key, `typo in ${key}`]);
    expect(plan(podWith(Object.fromEntries(distinct)))).toHaveLength(20);
    expect(parseProbe).toHaveBeenCalledTimes(16);
  });

  it('answers each of 64 gates, and past that only those of its 16 probes and one that says why', () => {
    expect(plan(podWith({}, names(64)))).toHaveLength(64);
    expect(plan(podWith({}, names(65)))).toMatchObject([{ problem: { reason: 'InvalidProbe' } }]);
    const [refused, ...served] = plan(podWith(many(2500, TCP), names(5000)));
    expect(refused!.problem!.message).toContain('has 5000 nsprobe.io/ readiness gates and may have 64');
    expect(served.filter(({ gated }) => gated).map(({ problem }) => problem)).toEqual(Array(16).fill(undefined));
  });
});

describe('the last valid probe', () => {
  const last = (text: string, key = 'ready') => new Map([[`nsprobe.io/${key}`, planOne(text).probe!]]);

  it("stands in for an invalid edit and for a gate's removed annotation, and for nothing else", () => {
    const lastValid = last(FAST);
    expect(planOne('typo', {}, { lastValid })).toMatchObject({
      probe: { periodSeconds: 0.1 },
      problem: { reason: 'InvalidProbe' },
    });
    expect(planOne(TCP, {}, { lastValid })).toEqual(planOne(TCP));
    expect(planOne('', {}, { lastValid })).toMatchObject({
      probe: { periodSeconds: 0.1 },
      problem: { reason: 'ProbeNotDefined' },
    });
    expect(plan(podWith({ ready: '' }), { lastValid })).toEqual([]);
  });

  it("must still suit the pod's IPs", () => {
    expect(
      planOne('typo', {}, { lastValid: last(`${TCP}ipFamily: IPv6`), podIPs: ['10.0.0.5'] }).probe,
    ).toBeUndefined();
  });

  it('counts towards the limits', () => {
    const withTypo = (name: string, others: Record<string, string>) =>
      running(plan(podWith({ ...others, [name]: 'typo' }), { lastValid: last(FAST, name) }));
    expect(withTypo('a', many(5, FAST))).toEqual(['a', ...names(4)]);
    expect(withTypo('z', many(5, FAST))).toEqual(names(5));
    expect(withTypo('z', many(16, TCP))).toEqual(names(16));
    const withRemoved = (others: Record<string, string>) =>
      running(plan(podWith(others, ['a']), { lastValid: last(FAST, 'a') }));
    expect(withRemoved(many(15, TCP))).toEqual(['a', ...names(15)]);
    expect(withRemoved(many(16, TCP))).toEqual(names(16));
    expect(withRemoved(many(5, FAST))).toEqual(names(5));
  });

  it('stands in for an edit that is too fast', () => {
    const entries = plan(podWith({ ...many(4, FAST), z: `${FAST}ipFamily: Both` }), { lastValid: last(TCP, 'z') });
    expect(entries[4]).toMatchObject({ probe: { periodSeconds: 10 }, problem: { reason: 'InvalidProbe' } });
  });
});
