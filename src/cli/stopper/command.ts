import type { Command } from 'commander';
import { messageOf } from '../../util/errors.js';
import { EXIT } from '../shared/exit.js';

/** Only the launcher runs this, so the help leaves it out. */
export function register(program: Command): void {
  program
    .command('stopper', { hidden: true })
    .description("answer the agent's calls to the container runtime, on standard input and output")
    .argument('<cri-socket>')
    .action(async (socket: string) => {
      const [{ Cri }, { serveCalls }] = await Promise.all([
        import('../../runtime/cri.js'),
        import('../../runtime/stopper-process.js'),
      ]);
      try {
        await serveCalls(new Cri(socket), process.stdin, process.stdout);
        process.exit(EXIT.ok);
      } catch (error) {
        process.stderr.write(`nsprobe stopper: ${error instanceof SyntaxError ? 'not a call' : messageOf(error)}\n`);
        process.exit(EXIT.usage);
      }
    });
}
