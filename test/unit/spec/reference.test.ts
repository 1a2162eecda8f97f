import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { SHARES } from '../../../src/agent/shares/limits.js';
import { DEFAULT_PORTS, EXPECT_FIELDS, HANDLER_FIELDS, HANDLER_KINDS } from '../../../src/spec/handlers.js';
import { LIMITS } from '../../../src/spec/limits.js';
import { PROBE_FIELDS } from '../../../src/spec/parse.js';
import { TLS_FIELDS } from '../../../src/spec/secret-fields.js';
import { planOne } from '../../support/spec/pods.js';

const read = (name: string) => readFileSync(new URL(`../../../docs/${name}.md`, import.meta.url), 'utf8');
const page = read('reference');

/** The rows of every table whose first column has this heading. */
function rowsUnder(heading: string) {
  const tables = page.match(/(^\|.*\n)+/gm)!.map((table) =>
    table
      .trim()
      .split('\n')
      .map((row) =>
        row
          .split('|')
          .slice(1, -1)
          .map((cell) => cell.trim()),
      ),
  );
  return tables.filter((table) => table[0]![0] === heading).flatMap((table) => table.slice(2));
}

const fields = rowsUnder('field').flatMap(([names, values, fallback]) =>
  names!.match(/[\w.]+/g)!.map((name) => ({ name, values: values!, fallback: fallback! })),
);

/** Plans the smallest probe in which the field can be set. */
function planWith(name: string, value?: string) {
  const [outer, inner] = name.split('.') as [string, string?];
  const isLiveness = /^(startup|termination)/.test(name);
  const probe = inner
    ? { [outer]: { port: outer in DEFAULT_PORTS ? undefined : 80, [inner]: value } }
    : { httpGet: { port: 80 }, ...(isLiveness && { type: 'liveness' }), container: 'app', [outer]: value };
  return planOne(JSON.stringify(probe));
}

it('lists every field, and no other', () => {
  const inner = { ...HANDLER_FIELDS, expect: EXPECT_FIELDS, tls: TLS_FIELDS };
  expect(new Set(fields.map(({ name }) => name))).toEqual(
    new Set([
      ...PROBE_FIELDS.filter((name) => ![...HANDLER_KINDS, 'expect', 'tls', 'exec'].includes(name)),
      ...Object.entries(inner).flatMap(([outer, names]) => names.map((name) => `${outer}.${name}`)),
    ]),
  );
});

it.each(fields.filter(({ fallback }) => fallback.startsWith('`')))(
  'gives the default of $name',
  ({ name, fallback }) => {
    expect(planWith(name, fallback.replaceAll('`', ''))).toEqual({ ...planWith(name), problem: undefined });
  },
);

it.each(fields.filter(({ values }) => /^[\d.]+ to/.test(values)))('gives the range of $name', ({ name, values }) => {
  const [min, max] = values.match(/[\d.]+/g)!.map(Number) as [number, number];
  const accepted = [min - 0.01, min, max, max + 1].map((value) => !planWith(name, String(value)).problem);
  expect(accepted).toEqual([false, true, true, false]);
});

it('gives the limits', () => {
  const { probesPerPod, gatesPerPod, attemptsPerSecond, annotationBytes, yamlTokens, backslashes, containsBytes } =
    LIMITS;
  const limits = [
    probesPerPod,
    gatesPerPod,
    attemptsPerSecond,
    annotationBytes,
    yamlTokens,
    backslashes,
    containsBytes,
    LIMITS.filesPerProbe,
  ];
  expect(rowsUnder('limit').map(([, value]) => Number(value))).toEqual(limits);
});

it("gives each pod's share and the node's spare", () => {
  const stated = rowsUnder('resource').map((cells) => cells.slice(1, 3).map((cell) => parseInt(cell)));
  expect(stated).toEqual([
    [SHARES.connectionsPerPod, SHARES.spareConnections],
    [SHARES.cpuMsPerSecond, SHARES.spareCpuMsPerSecond],
    [1, NaN],
  ]);
  expect(page).toContain(`${SHARES.smallAttemptBytes / 1024} KiB`);
  expect(page).toContain(`${SHARES.cpuBurstMs} ms`);
});
