import { type Command, Option } from 'commander';
import { logLevelOption, namespacesOption, parseAddress, runtimeClassesOption } from '../shared/server-options.js';
import type { WebhookFlags } from './run.js';

const HELP = `
Example:
  nsprobe webhook --tls-cert-file tls.crt --tls-key-file tls.key --liveness

Exit codes: 0 stopped by a signal, 2 wrong flags, certificate or address.`;

export function register(program: Command): void {
  program
    .command('webhook')
    .description("move new pods' probes from kubelet to nsprobe, as the label nsprobe.io/takeover says")
    .addOption(
      new Option('--address <[host]:port>', 'where to serve HTTPS')
        .argParser(parseAddress)
        .default(parseAddress(':9443'), ':9443'),
    )
    .requiredOption('--tls-cert-file <file>', 'the certificate, as PEM; a renewed one is picked up')
    .requiredOption('--tls-key-file <file>', 'its key')
    .option('--liveness', 'move liveness and startup probes too; the agents must have liveness on')
    .option('--exec', 'move exec probes that call curl, wget, nc or grpc_health_probe too')
    .option('--own-namespace <name>', "nsprobe's namespace, whose pods are never touched", 'nsprobe')
    .addOption(namespacesOption())
    .addOption(runtimeClassesOption())
    .addOption(logLevelOption())
    .addHelpText('after', HELP)
    .action(async (flags: WebhookFlags) => (await import('./run.js')).runWebhook(flags));
}
