// npm run test:matrix [-- ENTRY...]: runs tests on other kinds of cluster than the default one, one at a time.
import { Argument, program } from 'commander';
import { step } from '../support/progress.js';
import { ENTRIES } from './entries.js';
import { runEntry } from './run-entry.js';
import { type Row, summary } from './summary.js';

const names = ENTRIES.map(({ name }) => name);
const { args } = program
  .name('npm run test:matrix --')
  .addArgument(new Argument('[entry...]', 'what to run; all by default').choices(names))
  .parse();

const rows: Row[] = [];
for (const entry of ENTRIES.filter(({ name }) => args.length === 0 || args.includes(name))) {
  step(`== ${entry.name}`);
  const started = performance.now();
  const outcome = await runEntry(entry);
  rows.push({ name: entry.name, seconds: (performance.now() - started) / 1000, ...outcome });
}
console.log(`\n${summary(rows)}`);

const results = rows.map(({ result }) => result);
// A run in which nothing could run has shown nothing.
process.exitCode = results.includes('FAILED') || !results.includes('passed') ? 1 : 0;
