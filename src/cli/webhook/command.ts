import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Placement, staysWithin } from '../../migrate/placement.js';
import { quote } from '../../util/printable.js';
import { logLevelOption, namespacesOption, parseAddress, runtimeClassesOption } from '../shared/server-options.js';
import type { WebhookFlags } from './options.js';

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
    .option('--tls-server-name <name>', 'refuse a certificate that is not for this name')
    .option('--ca-bundle <base64>', "refuse a certificate that the webhook configuration's caBundle has not signed")
    .option('--liveness', 'move liveness and startup probes too; the agents must have liveness on')
    .option(
      '--exec',
      "move exec probes that call a known HTTP, TCP, gRPC or database client too, mounting a password's Secret",
    )
    .option(
      '--owner-kinds <Kind.group,...>',
      "under a namespace's label, take over only these owners' pods (default: the built-in kinds, Strimzi's and OpenKruise's)",
      parseOwnerKinds,
    )
    .option(
      '--agent-placement <json>',
      "the DaemonSet's nodeSelector, affinity and tolerations (default: every node)",
      parsePlacement,
    )
    .option(
      '--relay-image <image>',
      "nsprobe's image, for the sidecar of sandboxed pods; the agents must have --sandboxes",
    )
    .option('--own-namespace <name>', "nsprobe's namespace, whose pods are never touched", 'nsprobe')
    .addOption(namespacesOption())
    .addOption(runtimeClassesOption())
    .addOption(logLevelOption())
    .addHelpText('after', HELP)
    .action(async (flags: WebhookFlags) => (await import('./run.js')).runWebhook(flags));
}

function parseOwnerKinds(list: string): string[] {
  const kinds = list.match(/[^,\s]+/g) ?? [];
  const wrong = kinds.find((kind) => !/^(\*|[A-Z][A-Za-z0-9]*(\.[a-z0-9.-]+)?)$/.test(kind));
  if (wrong === undefined) return kinds;
  throw new InvalidArgumentError(`${quote(wrong)} is not a kind. Write Kind or Kind.group, such as ReplicaSet.apps.`);
}

function parsePlacement(json: string): Placement {
  try {
    const placement = JSON.parse(json) as Placement;
    // This reads each field, so one of the wrong shape fails now and not at every pod.
    staysWithin({ tolerations: [{ operator: 'Exists' }] }, placement);
    if (Object.keys(placement).every((key) => /^(nodeSelector|affinity|tolerations)$/.test(key))) return placement;
  } catch {
    // The message below says what is wanted.
  }
  throw new InvalidArgumentError('Give JSON with nodeSelector, affinity and tolerations, as in a pod.');
}
