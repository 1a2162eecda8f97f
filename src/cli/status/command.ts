import type { Command } from 'commander';
import type { ClusterOptions } from '../../kube/credentials.js';
import { addScopeOptions } from '../shared/scope-options.js';
import type { StatusOptions } from './run.js';

const HELP = `
AGE is the time since the status last changed. Finished pods are left out.

Examples:
  nsprobe status -n shop -l app=web
  nsprobe status -A --node worker-3
  nsprobe status -A --shadow
  nsprobe status -A -o json | jq '.probes[] | select(.status != "True")'

Exit codes: 0 every probe is True, 1 some probe is not, 2 wrong flags or kubeconfig,
3 the API server cannot be reached, 4 not allowed to list pods. No shadow's verdict changes the exit code.`;

export function register(program: Command): void {
  addScopeOptions(program.command('status'))
    .description("list pods' probes with their state, age and message")
    .option('--shadow', "list shadows instead, with kubelet's verdict beside each")
    .addHelpText('after', HELP)
    .action(async (options: StatusOptions & ClusterOptions) => {
      const { withCluster } = await import('../shared/cluster-pods.js');
      const show = options.shadow ? (await import('./shadows.js')).showShadows : (await import('./run.js')).showStatus;
      process.exitCode = await withCluster(options, (client) => show(client, options));
    });
}
