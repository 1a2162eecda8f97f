// `npm run fuzz -- --help`. It ends with status 1 if a reply ends the process, gives no verdict or leaks.
import { Command } from 'commander';
import { positive } from '../../bench/options.js';
import { step } from '../support/progress.js';
import { fuzz, leaksIn } from './run.js';

const { count, seed } = new Command('npm run fuzz --')
  .description(
    'Feeds mangled HTTP/1, HTTP/2, gRPC, TLS and database replies, and frames, to the probers, on Node.js 24.',
  )
  .option('--count <replies>', 'how many attempts to make', positive, 1_000_000)
  .option('--seed <number>', 'the same seed gives the same replies, but for the randomness of TLS', positive, 1)
  .parse()
  .opts<{ count: number; seed: number }>();

step(`Feeding ${count} replies, from seed ${seed}`);
const report = await fuzz(count, seed);
step(`Done, on Node.js ${report.node}`);
console.table(report.protocols);
console.table({ "a helper's frames": report.helpers });
console.table({ 'after the warm-up': report.warm, 'at the end': report.end });
for (const leak of leaksIn(report)) {
  console.error(leak);
  process.exitCode = 1;
}
