import { constants } from 'node:os';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { includesNamespace, type NamespaceGlobs } from '../../spec/namespaces.js';
import { messageOf } from '../../util/errors.js';
import { namespacesOption } from '../shared/server-options.js';

interface Flags {
  readonly image: string;
  readonly namespaces?: NamespaceGlobs;
}

/** Only the launcher runs this, so the help leaves it out. */
export function register(program: Command): void {
  program
    .command('relay-opener', { hidden: true })
    .description("ask the container runtime for a stream to one pod's relay, as native/launcher/tunnel.h says")
    .argument('<cri-socket>')
    .requiredOption('--image <name>', "nsprobe's image, which the relay's container must have")
    .addOption(namespacesOption())
    .action(async (socket: string, { image, namespaces = [] }: Flags) => {
      const [{ callsTo }, { openingOf, Refusal }] = await Promise.all([
        import('../../runtime/cri-calls.js'),
        import('../../runtime/relay-opener.js'),
      ]);
      const [podUid = '', containerId = ''] = (await text(process.stdin)).split(' ');
      const mayProbeIn = (namespace: string): boolean => includesNamespace(namespaces, namespace);
      try {
        process.stdout.write(await openingOf(callsTo(socket), podUid, containerId, { image, mayProbeIn }));
      } catch (error) {
        if (!(error instanceof Refusal)) process.stderr.write(`nsprobe relay-opener: ${messageOf(error)}\n`);
        process.exitCode = constants.errno[error instanceof Refusal ? error.code : 'EIO'];
      }
    });
}
