import type { Cost } from './cost.js';
import type { Load } from './nsprobe.js';
import { HANDLERS } from './options.js';
import type { Results, SideBySide } from './results.js';
import type { Spread } from './stats.js';

type Row = [figure: string, nsprobe: string, kubelet: string, ratio: string, target: string, met?: boolean];

/** Below this share of probes delivered, a cost says nothing about the load that was asked for. */
const ENOUGH_DELIVERED = 0.98;

const digits = (value: number) => String(Number(value.toPrecision(3)));
const ranged = ({ median, min, max }: Spread, unit: string) =>
  `${digits(median)} ${unit} (${digits(min)} to ${digits(max)})`;
const perProbe = (cost?: Cost) =>
  cost ? `${ranged(cost.cpuMsPerProbe, 'ms')}; ${(cost.delivered * 100).toFixed(0)}% sent` : '';
const ratioOf = (a: Cost, b: Cost) => a.cpuMsPerProbe.median / b.cpuMsPerProbe.median;
const complete = ({ delivered }: Cost) => delivered >= ENOUGH_DELIVERED;

function cpuRows({ nsprobe, kubelet, options }: Results): Row[] {
  const rows = HANDLERS.flatMap((handler): Row[] => {
    const [ours, theirs] = [nsprobe[handler], kubelet[handler]];
    if (!ours) return [];
    const cells = [`CPU a probe, ${handler}`, perProbe(ours), perProbe(theirs)] as const;
    if (!theirs) return [[...cells, '', '']];
    const ratio = ratioOf(ours, theirs);
    if (handler === 'grpc') return [[...cells, digits(ratio), '']];
    return [[...cells, digits(ratio), 'at most 1', ratio > 0 && ratio <= 1 && complete(ours)]];
  });
  if (!kubelet.exec) return rows;
  const cells = [
    `CPU a probe, http against exec (${options.execPods} pods)`,
    perProbe(nsprobe.http),
    perProbe(kubelet.exec),
  ] as const;
  if (!nsprobe.http) return [...rows, [...cells, '', '']];
  const times = ratioOf(kubelet.exec, nsprobe.http);
  return [...rows, [...cells, `1/${digits(times)}`, 'at most 1/30', times >= 30 && complete(nsprobe.http)]];
}

const memory = ({ memory }: Load) =>
  `${digits(memory.pssMiB)} MiB (helpers ${digits(memory.helpersPssMiB)}; cgroup peak ${digits(memory.cgroupPeakMiB)})`;
const late = (load: Load) => `${digits(load.latenessP99Ms)} ms (own histogram: up to ${digits(load.reportedLagP99Ms)})`;
const faults = (load: Load) => `${load.failedProbes}, ${load.agentErrors}, ${load.restarts}`;
const faultless = (load: Load) => load.failedProbes + load.agentErrors + load.restarts === 0;

function steadyRows({ nsprobe }: Results): Row[] {
  const loads = Object.entries(nsprobe);
  const each = (row: (handler: string, load: Load) => Row) => loads.map(([handler, load]) => row(handler, load));
  return [
    ...each((name, load) => [`PSS, ${name}`, memory(load), '', '', 'at most 128 MiB', load.memory.pssMiB <= 128]),
    ...each((name, load) => [`lateness p99, ${name}`, late(load), '', '', 'under 150 ms', load.latenessP99Ms < 150]),
    ...each((name, load) => [
      `API requests but the watch, ${name}`,
      `${load.apiRequests}`,
      '',
      '',
      '0',
      load.apiRequests === 0,
    ]),
    ...each((name, load) => [`failures, errors, restarts, ${name}`, faults(load), '', '', 'none', faultless(load)]),
  ];
}

const nameOf = (load: Load) => `${load.pods} pods, ${load.duePerSecond.toFixed(0)} a second`;

function faultsUnderLimits(load: Load): Row {
  const limits = Object.entries(load.resources?.limits ?? {}).map((limit) => limit.join(' '));
  const figure = `${nameOf(load)}: failures, errors, restarts (limits: ${limits.join(', ') || 'none'})`;
  return [figure, faults(load), '', '', 'none', faultless(load)];
}

function scaleRows({ crowd, scale, emptyAgent, nsprobe: { http } }: Results): Row[] {
  if (!crowd || !scale || !emptyAgent) return [];
  const name = nameOf(scale);
  const against = (load: Load, value: (load: Load) => number): [string, string, boolean?] =>
    http
      ? [
          digits(value(load) / value(http)),
          `at most 1, against ${http.pods} pods`,
          value(load) <= value(http) && complete(load),
        ]
      : ['', ''];
  const linearity = (load: Load, unit: string, count: (load: Load) => number): Row => {
    const kibEach = (load: Load) => ((load.memory.pssMiB - emptyAgent.pssMiB) * 1024) / count(load);
    const figure = `${nameOf(load)}: PSS ${unit}, above ${digits(emptyAgent.pssMiB)} MiB with none`;
    return [figure, `${digits(kibEach(load))} KiB`, '', ...against(load, kibEach)];
  };
  return [
    [`${nameOf(crowd)}: PSS`, memory(crowd), '', '', ''],
    linearity(crowd, 'a pod', ({ pods }) => pods),
    faultsUnderLimits(crowd),
    [`${name}: CPU a probe`, perProbe(scale), '', ...against(scale, (load) => load.cpuMsPerProbe.median)],
    [`${name}: PSS`, memory(scale), '', '', ''],
    linearity(scale, 'for each probe a second', ({ duePerSecond }) => duePerSecond),
    [`${name}: lateness p99`, late(scale), '', '', ''],
    faultsUnderLimits(scale),
  ];
}

function sideBySideRow(figure: string, { nsprobe, kubelet }: SideBySide, maxRatio: number): Row {
  const ratio = nsprobe.median / kubelet.median;
  return [figure, ranged(nsprobe, 's'), ranged(kubelet, 's'), digits(ratio), `at most ${maxRatio}`, ratio <= maxRatio];
}

function timeRows({ startSeconds, readySeconds, crashSeconds, webhookP99Ms }: Results): Row[] {
  const rows: Row[] = [];
  if (startSeconds) {
    rows.push([
      'agent start to every pod probed',
      ranged(startSeconds, 's'),
      '',
      '',
      'under 3 s and one period',
      startSeconds.median < 4,
    ]);
  }
  if (readySeconds) rows.push(sideBySideRow('port open to Ready, 10 s period', readySeconds, 0.1));
  if (crashSeconds) rows.push(sideBySideRow('container killed to unready', crashSeconds, 0.2));
  if (webhookP99Ms) {
    rows.push([
      'webhook p99, 100 pods a second',
      ranged(webhookP99Ms, 'ms'),
      '',
      '',
      'under 20 ms',
      webhookP99Ms.median < 20,
    ]);
  }
  return rows;
}

export function markdownTable(results: Results): string {
  const { pods, repeats, seconds, profile } = results.options;
  const rows = [cpuRows, steadyRows, scaleRows, timeRows].flatMap((section) => section(results));
  const cells = [
    ['figure', 'nsprobe', 'kubelet', 'ratio', 'target', 'met'],
    ...rows.map(([figure, nsprobe, kubelet, ratio, target, met]) => [
      figure,
      nsprobe,
      kubelet,
      ratio,
      target,
      met === undefined ? '' : met ? 'yes' : 'NO',
    ]),
  ];
  const widths = cells[0]!.map((_, column) => Math.max(...cells.map((row) => row[column]!.length)));
  cells.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  const lines = cells.map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column]!)).join(' | ')} |`);
  const method = `${pods} pods, each probed every second. Median (least to most) of ${repeats} measurements of ${seconds} s.`;
  return [results.machine, method + (profile ? ' The profiler was on.' : ''), '', ...lines, ''].join('\n');
}
