import { type Command, InvalidArgumentError, Option } from 'commander';
import { kubeconfigOption } from '../shared/options.js';
import { logLevelOption, metricsAddressOption } from '../shared/server-options.js';
import type { ControllerFlags } from './run.js';

const MAX_GRACE_SECONDS = 86_400;

const HELP = `
It sends nothing to any pod, and never sets a gate True. A node has an agent if a Ready one
runs there in --own-namespace.

Example:
  nsprobe controller --when-unverified hold --own-namespace nsprobe

Exit codes: 0 stopped by a signal, 2 wrong flags, kubeconfig or address.`;

export function register(program: Command): void {
  program
    .command('controller')
    .description('mark the pods of nodes that have no agent, and move traffic where that is safe')
    .option('--grace-seconds <seconds>', 'how long a pod may go unchecked', parseGrace, 120)
    .addOption(
      new Option('--when-unverified <action>', 'take such a pod out of service if others can serve, or leave it in')
        .choices(['unready', 'hold'])
        .default('unready'),
    )
    .option('--own-namespace <name>', 'where the agents run', 'nsprobe')
    .addOption(kubeconfigOption())
    .addOption(metricsAddressOption())
    .addOption(logLevelOption())
    .addHelpText('after', HELP)
    .action(async (flags: ControllerFlags) => (await import('./run.js')).runController(flags));
}

function parseGrace(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_GRACE_SECONDS) return Number(text);
  throw new InvalidArgumentError(`Give a whole number of seconds, from 1 to ${MAX_GRACE_SECONDS}.`);
}
