import { Command, CommanderError } from 'commander';
import { codeOf } from '../util/errors.js';
import { VERSION } from '../util/version.js';
import { CliError, EXIT } from './shared/exit.js';
import * as agent from './agent/command.js';
import * as certificate from './certificate/command.js';
import * as controller from './controller/command.js';
import * as convert from './convert/command.js';
import * as doctor from './doctor/command.js';
import * as lint from './lint/command.js';
import * as plan from './plan/command.js';
import * as probe from './probe/command.js';
import * as relayOpener from './relay-opener/command.js';
import * as release from './release/command.js';
import * as smokeTest from './smoke-test/command.js';
import * as status from './status/command.js';
import * as stopper from './stopper/command.js';
import * as uninstallCheck from './uninstall-check/command.js';
import * as webhook from './webhook/command.js';
import * as why from './why/command.js';

const program = new Command('nsprobe')
  .description("Kubernetes probes, sent from inside each pod's network namespace")
  .version(VERSION)
  .showHelpAfterError('(add --help for usage)')
  .exitOverride();
const servers = [agent, controller, webhook];
const tools = [probe, lint, convert, plan, status, why, doctor, release, uninstallCheck];
const hidden = [stopper, relayOpener, smokeTest, certificate];
for (const command of [...servers, ...tools, ...hidden]) command.register(program);

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error) => {
  if (codeOf(error) !== 'EPIPE') throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  } else if (error instanceof CliError) {
    process.stderr.write(`nsprobe: ${error.message}\n`);
    process.exitCode = error.exitCode;
  } else {
    throw error;
  }
}
