import type { Command } from 'commander';
import { kubeconfigOption } from '../shared/options.js';
import { logLevelOption, metricsAddressOption } from '../shared/server-options.js';
import type { CertificateFlags } from './run.js';

/** Only the chart runs this, so the help leaves it out. */
export function register(program: Command): void {
  program
    .command('certificate', { hidden: true })
    .description("make and renew the webhook's certificate, and have the API server trust it")
    .option('--own-namespace <name>', 'where the webhook runs', 'nsprobe')
    .addOption(kubeconfigOption())
    .addOption(metricsAddressOption())
    .addOption(logLevelOption())
    .action(async (flags: CertificateFlags) => (await import('./run.js')).runCertificate(flags));
}
