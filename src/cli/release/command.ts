import type { Command } from 'commander';
import type { ClusterOptions } from '../../kube/config/types.js';
import { quote } from '../../util/printable.js';
import { addScopeOptions } from '../shared/scope-options.js';
import type { ReleaseOptions } from './run.js';

const HELP = `
Gates cannot be taken off live pods. This sets each nsprobe.io/ gate True, until an agent's
next verdict, so the pods take traffic whether or not they are healthy. Pods on a node whose
agent is Ready and may write are refused, and the others are still released. An agent that runs
outside a pod is not seen.

Examples:
  nsprobe release -A --dry-run
  nsprobe release -A --node worker-3
  nsprobe release -A --watch
  nsprobe release -n shop -l app=web --force

Exit codes: 0 nothing is left to release, 2 wrong flags or kubeconfig, 3 the API server cannot
be reached or failed a write, 4 a live agent, or not allowed to list pods or patch their status.`;

export function register(program: Command): void {
  addScopeOptions(program.command('release'))
    .description('set readiness gates True, when the agent is down or being removed')
    .option('--dry-run', 'show what would be released, and change nothing')
    .option('--force', 'release pods that have a live agent too')
    .option('-w, --watch', 'go on releasing new pods, on each node until its agent is back')
    .addHelpText('after', HELP)
    .action(async (options: ReleaseOptions & ClusterOptions) => {
      const { withCluster } = await import('../shared/cluster-pods.js');
      const { release } = await import('./run.js');
      const { releaseAsTheyCome } = await import('./watch.js');
      await withCluster(options, (client) => {
        const who = client.context === undefined ? "the pod's service account" : `context ${quote(client.context)}`;
        console.error(`Using ${who}, on the server ${client.server}`);
        return (options.watch ? releaseAsTheyCome : release)(client, options);
      });
    });
}
