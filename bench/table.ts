import { acrossRuns, type Figures } from './figures.js';
import { CLIENTS, HANDLERS } from './options.js';

type Row = [figure: string, label: string, target?: ['at most' | 'at least', number]];

const RATIO_TARGETS = { http: 0.5, think: 0.5, tcp: 0.5, https: 1, grpc: 0.6 };

const sides = (name: string): Row[] => [
  [`${name}.nsprobeMs`, `${name}: nsprobe's CPU a probe, ms`],
  [`${name}.kubeletMs`, `${name}: kubelet's CPU a probe, ms`],
];

/** A cost says nothing about the load that was asked for unless these hold. */
const soundness = (name: string): Row[] => [
  [`${name}.deliveredPercent`, `${name}: probes that arrived, % of those due`, ['at least', 98]],
  [`${name}.faults`, `${name}: failed probes, agent errors and restarts`, ['at most', 0]],
  [`${name}.apiRequests`, `${name}: API requests but the watch`, ['at most', 0]],
];

const ROWS: Row[] = [
  ...HANDLERS.flatMap((name): Row[] => [
    ...sides(name),
    [`${name}.ratio`, `${name}: ratio`, ['at most', RATIO_TARGETS[name]]],
    [`${name}.releaseMs`, `${name}: the last release's CPU a probe, ms`],
    [`${name}.releaseRatio`, `${name}: the last release's ratio`],
    [`${name}.ofRelease`, `${name}: against the last release`, ['at most', 0.6]],
  ]),
  ['kubelet.idleMillicores', "kubelet's idle cost, taken off, millicores"],
  ...CLIENTS.flatMap((name): Row[] => [
    ...sides(name),
    [`${name}.timesCheaper`, `${name}: times cheaper than exec`, ['at least', 50]],
  ]),
  ...sides('sandbox'),
  ['sandbox.timesCheaper', 'sandbox: times cheaper than exec', ['at least', 5]],
  ['sandbox.sidecarMiB', 'sandbox: PSS that the sidecar adds to its pod, MiB'],
  ['sandbox.tunnelMiB', 'sandbox: PSS that it adds to the launcher, MiB'],
  ['empty.pssMiB', 'PSS with no pods, MiB', ['at most', 55]],
  ['alone.pssMiB', 'PSS with one HTTP probe a pod, MiB', ['at most', 80]],
  ['http.pssMiB', 'PSS with two, MiB', ['at most', 80]],
  ['https.pssMiB', 'PSS with two over HTTPS, MiB'],
  ['http.cgroupPeakMiB', 'most charged with two, MiB'],
  ['alone.nsprobeMs', 'CPU a probe with one a pod, ms'],
  ['alone.latenessMs', 'lateness p99 with one a pod, ms', ['at most', 150]],
  ['scale.nsprobeMs', 'scale: CPU a probe, ms'],
  ['scale.pssMiB', 'scale: PSS, MiB'],
  ['scale.cgroupPeakMiB', 'scale: most charged, MiB'],
  ['scale.latenessMs', 'scale: lateness p99 at the servers, ms', ['at most', 150]],
  ['scale.ownLatenessMs', "scale: lateness p99 by the agent's histogram, ms at most"],
  ['growth.list', 'CPU for ten times the list, times', ['at most', 10]],
  ['growth.churn', 'CPU for ten times the churn, times', ['at most', 10]],
  ['start.seconds', 'start to every pod probed, s', ['at most', 4]],
  ['handover.gapSeconds', 'longest wait beyond the period in an upgrade, s', ['at most', 2]],
  ['ready.nsprobe', 'port open to Ready, nsprobe, s'],
  ['ready.kubelet', 'port open to Ready, kubelet, s'],
  ['ready.ratio', 'port open to Ready, ratio', ['at most', 0.1]],
  ['crash.nsprobe', 'killed to unready, nsprobe, s'],
  ['crash.kubelet', 'killed to unready, kubelet, s'],
  ['crash.ratio', 'killed to unready, ratio', ['at most', 0.2]],
  ['webhook.p99Ms', 'webhook p99 at 100 pods a second, ms', ['at most', 10]],
  ...[...HANDLERS, ...CLIENTS, 'alone', 'scale'].flatMap(soundness),
];

const digits = (value: number) => String(Number(value.toPrecision(3)));

export function markdownTable(runs: readonly Figures[]): string {
  const rows = ROWS.flatMap(([figure, label, target]) => {
    const found = acrossRuns(runs, figure);
    if (!found) return [];
    const isMet = target && (target[0] === 'at most' ? found.median <= target[1] : found.median >= target[1]);
    const verdict = target ? [target.join(' '), isMet ? 'yes' : 'NO'] : ['', ''];
    return [[label, digits(found.median), `${digits(found.min)} to ${digits(found.max)}`, ...verdict]];
  });
  const cells = [['figure', 'median', `range of ${runs.length} runs`, 'target', 'met'], ...rows];
  const widths = cells[0]!.map((_, column) => Math.max(...cells.map((row) => row[column]!.length)));
  cells.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return cells.map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column]!)).join(' | ')} |\n`).join('');
}
