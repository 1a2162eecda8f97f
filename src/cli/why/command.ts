import type { Command } from 'commander';
import type { ClusterOptions } from '../../kube/config/types.js';
import { addClusterOptions, namespaceOption, outputOption } from '../shared/options.js';
import type { WhyFlags } from './run.js';

const HELP = `
It reads the pod and its Events, for which the view role in that namespace is enough. It works on any
pod, and says more where nsprobe probes or shadows it.

Examples:
  nsprobe why web-0 -n shop
  nsprobe why web-0 -n shop -o json | jq '.findings[] | select(.kind == "restart")'

Exit codes: 0 the pod is Ready, 1 it is not, 2 wrong flags or kubeconfig,
3 the API server cannot be reached or has no such pod, 4 not allowed to read the pod.`;

export function register(program: Command): void {
  addClusterOptions(program.command('why').argument('<pod>', "the pod's name").addOption(namespaceOption()))
    .description('say why a pod is not Ready, and why its containers were restarted')
    .addOption(outputOption())
    .addHelpText('after', HELP)
    .action(async (pod: string, flags: WhyFlags & ClusterOptions) => {
      const [{ withCluster }, { showWhy }] = await Promise.all([
        import('../shared/cluster-pods.js'),
        import('./run.js'),
      ]);
      process.exitCode = await withCluster(flags, (client) => showWhy(client, pod, flags));
    });
}
