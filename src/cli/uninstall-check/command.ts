import type { Command } from 'commander';
import type { ClusterOptions } from '../../kube/config/types.js';
import { addClusterOptions } from '../shared/options.js';

const HELP = `
A pod depends on nsprobe if it has an nsprobe.io/ gate, or a liveness or startup probe that
nsprobe runs. helm uninstall runs this first, unless it is given --no-hooks.

Example:
  nsprobe uninstall-check && kubectl delete -k deploy

Exit codes: 0 no pod depends on nsprobe, 1 some do, 2 wrong flags or kubeconfig, 3 the API server
cannot be reached, 4 not allowed to list pods in all namespaces.`;

export function register(program: Command): void {
  addClusterOptions(program.command('uninstall-check'))
    .description('list the workloads whose pods still depend on nsprobe')
    .addHelpText('after', HELP)
    .action(async (options: ClusterOptions) => {
      const [{ withCluster }, { checkUninstall }] = await Promise.all([
        import('../shared/cluster-pods.js'),
        import('./run.js'),
      ]);
      await withCluster(options, checkUninstall);
    });
}
