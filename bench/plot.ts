import { acrossRuns, type Figures } from './figures.js';
import { CLIENTS, HANDLERS } from './options.js';
import type { Spread } from './stats.js';

interface Bar {
  label: string;
  side: keyof typeof COLOURS;
  value: Spread;
}

const COLOURS = { nsprobe: '#1f6feb', kubelet: '#8c959f' };
const [WIDTH, LEFT, LONGEST, ROW] = [720, 170, 450, 24];

function pair(runs: readonly Figures[], label: string, unit: string): Bar[] {
  return (['nsprobe', 'kubelet'] as const).flatMap((side) => {
    const value = acrossRuns(runs, `${label}.${side}${unit}`);
    return value ? [{ label, side, value }] : [];
  });
}

/** Bars for medians and lines from least to most. Each panel has its own linear scale, from zero. */
export function svgPlot(runs: readonly Figures[]): string {
  const panels: [title: string, unit: string, bars: Bar[]][] = [
    ['CPU a probe', 'ms', HANDLERS.flatMap((handler) => pair(runs, handler, 'Ms'))],
    ["CPU a probe, against kubelet's exec probe", 'ms', CLIENTS.flatMap((client) => pair(runs, client, 'Ms'))],
  ];
  const shapes: string[] = [];
  let y = 0;
  for (const [title, unit, bars] of panels.filter(([, , bars]) => bars.length > 0)) {
    shapes.push(`<text x="16" y="${(y += ROW * 1.5)}" font-weight="bold">${title}</text>`);
    const largest = Math.max(...bars.map(({ value }) => value.max));
    const x = (value: number) => Math.round(LEFT + (Math.max(value, 0) / largest) * LONGEST);
    for (const { label, side, value } of bars) {
      y += ROW;
      shapes.push(
        `<text x="${LEFT - 8}" y="${y}" text-anchor="end">${side} ${label}</text>`,
        `<rect x="${LEFT}" y="${y - 14}" width="${x(value.median) - LEFT}" height="18" fill="${COLOURS[side]}"/>`,
        `<path d="M${x(value.min)} ${y - 5}H${x(value.max)}" stroke="#1f2328"/>`,
        `<text x="${x(value.max) + 8}" y="${y}">${value.median.toPrecision(3)} ${unit}</text>`,
      );
    }
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y + ROW}" font-family="sans-serif" font-size="14" fill="#1f2328">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
