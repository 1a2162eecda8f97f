import type { Command } from 'commander';
import { includesNamespace, type NamespaceGlobs } from '../../spec/namespaces.js';
import { messageOf } from '../../util/errors.js';
import { EXIT } from '../shared/exit.js';
import { namespacesOption } from '../shared/server-options.js';

/** Only the launcher runs this, so the help leaves it out. */
export function register(program: Command): void {
  program
    .command('stopper', { hidden: true })
    .description("answer the agent's calls to the container runtime, on standard input and output")
    .argument('<cri-socket>')
    .addOption(namespacesOption())
    .action(async (socket: string, { namespaces = [] }: { namespaces?: NamespaceGlobs }) => {
      const [{ Cri }, { serveCalls }] = await Promise.all([
        import('../../runtime/cri.js'),
        import('../../runtime/stopper-process.js'),
      ]);
      const cri = new Cri(socket, { mayStopIn: (namespace) => includesNamespace(namespaces, namespace) });
      try {
        await serveCalls(cri, process.stdin, process.stdout);
        process.exit(EXIT.ok);
      } catch (error) {
        process.stderr.write(`nsprobe stopper: ${error instanceof SyntaxError ? 'not a call' : messageOf(error)}\n`);
        process.exit(EXIT.usage);
      }
    });
}
