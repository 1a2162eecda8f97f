import { type Command, InvalidArgumentError, Option } from 'commander';
import {
  addClusterOptions,
  addNamespaceOptions,
  addNodeScopedReadsOption,
  addSandboxesOption,
  launcherSocketOption,
  nodeNameOption,
  outputOption,
} from '../shared/options.js';
import { runtimeClassesOption } from '../shared/server-options.js';
import type { ProbeFlags } from './subject.js';

const HELP = `
It runs on the pod's node, in the agent's pod or as root. Each probe gets one attempt, whatever its delay and
thresholds. No condition is written, and no container is stopped. CONNECT is the time until the first connection.

Examples:
  kubectl -n nsprobe exec AGENT_POD -- nsprobe probe -n shop web-0
  sudo nsprobe probe -n shop web-0 --name ready --show-reply
  sudo nsprobe probe -n shop web-0 --probe 'tcpSocket: {host: localhost, port: 6379}'
  sudo nsprobe probe --pid 4242 --probe 'httpGet: {host: localhost, port: 8080, path: /healthz}'
  sudo nsprobe probe --netns blue --probe - < probe.yaml

Exit codes: 0 every probe passed, 1 some probe failed or cannot run, 2 wrong flags, --probe or kubeconfig,
3 the API server, the pod or the namespace cannot be reached, 4 missing privileges or helper, or an unsupported pod.`;

const POD_FLAGS = ['name', 'namespace', 'allNamespaces', 'kubeconfig', 'context'];

export function register(program: Command): void {
  const command = program
    .command('probe')
    .description('run a probe now, and show its address, timings, status and cause')
    .argument('[pod]', 'a pod on this node; by default all its probes are run')
    .option('--name <name>', "only the pod's probe nsprobe.io/<name>")
    .addOption(new Option('--probe <yaml>', 'run this probe instead; - reads it from standard input').conflicts('name'))
    .addOption(
      new Option('--pid <pid>', 'with no cluster: in the network namespace of this process')
        .argParser(parsePid)
        .conflicts([...POD_FLAGS, 'netns']),
    )
    .addOption(
      new Option(
        '--netns <name|path>',
        'with no cluster: in this network namespace; a name is in /run/netns',
      ).conflicts(POD_FLAGS),
    );
  addNodeScopedReadsOption(addSandboxesOption(addClusterOptions(addNamespaceOptions(command))))
    .addOption(nodeNameOption())
    .addOption(launcherSocketOption())
    .addOption(runtimeClassesOption())
    .option('--show-reply', 'print the start of each reply')
    .addOption(outputOption())
    .addHelpText('after', HELP)
    .action(async (pod: string | undefined, flags: ProbeFlags) => {
      const { runProbes } = await import('./run.js');
      process.exitCode = await runProbes(pod, flags);
    });
}

function parsePid(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a process ID, such as 4242.');
}
