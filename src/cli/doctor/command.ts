import type { Command } from 'commander';
import {
  addClusterOptions,
  addLivenessOption,
  addNodeScopedReadsOption,
  addSandboxesOption,
  cgroupRootOption,
  criSocketOption,
  launcherSocketOption,
  nodeNameOption,
  outputOption,
} from '../shared/options.js';
import { runtimeClassesOption } from '../shared/server-options.js';
import type { DoctorFlags } from './run.js';

const HELP = `
It checks the capabilities, /proc, the helper, the launcher, the API server, the permissions, the node's name,
entering a running pod's namespace, looking for its secrets and cgroups, the CRI socket for liveness, and whether the
supervisor has had a pod suspended. It changes nothing, and sends nothing to any pod.
The permissions are those of whoever runs it, so run it in the agent's pod to check the agent's.

Examples:
  kubectl -n nsprobe exec AGENT_POD -- nsprobe doctor
  sudo nsprobe doctor --node-name worker-1 --kubeconfig ./kubeconfig
  sudo nsprobe doctor --node-name worker-1 --cri-socket /run/containerd/containerd.sock -o json

Exit codes: 0 no check failed, 1 there is something to fix, 2 wrong flags.`;

export function register(program: Command): void {
  const command = addClusterOptions(program.command('doctor').addOption(nodeNameOption()))
    .description('check that the agent can work on this node, and say how to fix what is wrong')
    .addOption(launcherSocketOption())
    .addOption(criSocketOption());
  addNodeScopedReadsOption(addSandboxesOption(addLivenessOption(command)))
    .addOption(cgroupRootOption())
    .addOption(runtimeClassesOption())
    .addOption(outputOption())
    .addHelpText('after', HELP)
    .action(async (flags: DoctorFlags) => {
      const { runDoctor } = await import('./run.js');
      process.exitCode = await runDoctor(flags);
    });
}
