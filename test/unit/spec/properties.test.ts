import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { targetsOf } from '../../../src/spec/targets.js';
import { DUAL_STACK, plan, planOne, podWith } from '../../support/spec/pods.js';

const RUNS = { seed: 20_260, numRuns: 200 };
const SECRET = 'Zq9xK';

const tenths = fc.integer({ min: 1, max: 30 }).map((count) => count / 10);
const written = fc.record({
  httpGet: fc.record({
    port: fc.integer({ min: 1, max: 65_535 }),
    host: fc.constantFrom(undefined, 'localhost'),
    path: fc.string({ unit: 'grapheme' }).map((text) => `/${text}`),
    httpHeaders: fc.constant([{ name: 'Authorization', value: `Bearer ${SECRET}` }]),
  }),
  ipFamily: fc.constantFrom(undefined, 'IPv4', 'IPv6', 'Both'),
  periodSeconds: tenths,
  failureThreshold: fc.integer({ min: 1, max: 1000 }),
});
const spelling = fc.constantFrom<(value: object) => string>(
  (value) => JSON.stringify(value),
  (value) => JSON.stringify(value, (_, item: unknown) => (typeof item === 'number' ? `${item}` : (item ?? null)), '\t'),
  (value) => stringify(value),
  (value) => stringify(value, { collectionStyle: 'flow' }),
  (value) => `\uFEFF# note\n${stringify(value, { indent: 4 })}`.replaceAll('\n', '\r\n'),
);

it('reads back what was written, in any spelling', () => {
  const property = fc.property(written, spelling, ({ httpGet, ...rest }, spell) => {
    expect(planOne(spell({ httpGet, ...rest })).probe).toMatchObject({
      ...rest,
      port: httpGet.port,
      host: httpGet.host,
      handler: { path: httpGet.path, headers: httpGet.httpHeaders },
    });
  });
  fc.assert(property, RUNS);
});

it('answers damaged text with a probe, or a short, printable message that keeps secrets', () => {
  const junk = fc.oneof(
    fc.constantFrom(...Array.from('{}[]:,"\'\n\t#&*!|>-?%\\\0\x1b'), ': ', '\n  ', ''),
    fc.string(),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), junk), { minLength: 1, maxLength: 3 });
  const property = fc.property(written, spelling, edits, (value, spell, damage) => {
    let text = spell(value);
    for (const [at, length, insert] of damage) {
      text = text.slice(0, at % text.length) + insert + text.slice((at % text.length) + length);
    }
    const { probe, problem } = planOne(text);
    expect(Boolean(probe)).toBe(!problem);
    if (!problem) return;
    expect(problem.message).toMatch(/^\P{Cc}{1,512}$/u);
    expect(problem.message).not.toMatch(new RegExp(`${SECRET}|could not be read`));
  });
  fc.assert(property, { ...RUNS, numRuns: 1500 });
});

it('never plans more than the limits, or an address outside the pod', () => {
  const text = fc.oneof({ weight: 4, arbitrary: written.map((value) => JSON.stringify(value)) }, fc.string());
  const probes = fc.array(fc.tuple(text, fc.boolean()), { maxLength: 30, size: 'max' });
  const fast = planOne('tcpSocket: {port: 1}\nperiodSeconds: 0.1\nipFamily: Both').probe!;
  const property = fc.property(probes, fc.shuffledSubarray(DUAL_STACK, { minLength: 1 }), (list, podIPs) => {
    const gates = list.flatMap(([, gated], index) => (gated ? [`${index}`] : []));
    const pod = podWith(Object.fromEntries(list.map(([value], index) => [index, value])), gates);
    const entries = plan(pod, { podIPs, lastValid: new Map(list.map((_, index) => [`nsprobe.io/${index}`, fast])) });
    const running = entries.flatMap((entry) => entry.probe ?? []);
    let rate = 0;
    for (const probe of running) {
      const targets = targetsOf(probe, podIPs);
      expect(targets).toHaveLength(probe.ipFamily === 'Both' ? 2 : 1);
      for (const { address } of targets) expect([...podIPs, '127.0.0.1', '::1']).toContain(address);
      rate += targets.length / probe.periodSeconds;
    }
    expect(running.length).toBeLessThanOrEqual(16);
    expect(rate).toBeLessThan(50.001);
    expect(entries.filter((entry) => entry.gated)).toHaveLength(gates.length);
  });
  fc.assert(property, { ...RUNS, numRuns: 60 });
});
