import type { Outcome } from './run-entry.js';

export interface Row extends Outcome {
  name: string;
  seconds: number;
}

const HEADINGS = ['entry', 'result', 'tests', 'time', 'versions'];

/** A table of the entries, and below it the reasons of each that did not pass. */
export function summary(rows: readonly Row[]): string {
  const cells = [
    HEADINGS,
    ...rows.map((row) => [row.name, row.result, row.tests ?? '-', `${row.seconds.toFixed(0)} s`, row.versions ?? '-']),
  ];
  const widths = HEADINGS.map((_, column) => Math.max(...cells.map((line) => line[column]!.length)));
  const table = cells.map((line) => line.map((cell, column) => cell.padEnd(widths[column]!)).join('  '));
  const notes = rows
    .filter(({ reasons }) => reasons.length > 0)
    .map(({ name, result, reasons }) => [`\n${name} ${result}:`, ...reasons].join('\n  '));
  return [...table.map((line) => line.trimEnd()), ...notes].join('\n');
}
