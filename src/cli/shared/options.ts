import { type Command, Option } from 'commander';

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'how to print the results').choices(['text', 'json']).default('text');
}

export function addClusterOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's own account)")
    .option('--context <name>', 'kubeconfig context (default: the current one)');
}

export function addNamespaceOptions(command: Command): Command {
  return command
    .option('-n, --namespace <name>', "namespace (default: the context's)")
    .addOption(new Option('-A, --all-namespaces', 'every namespace').conflicts('namespace'));
}

export function nodeNameOption(): Option {
  return new Option('--node-name <name>', 'the node that this runs on').env('NODE_NAME');
}

export function launcherSocketOption(): Option {
  return new Option(
    '--launcher-socket <path>',
    'where the launcher listens (default: start one, which needs root)',
  ).env('NSPROBE_LAUNCHER_SOCKET');
}

export function livenessOption(): Option {
  return new Option('--liveness', 'the launcher at --launcher-socket has a CRI socket').env('NSPROBE_LIVENESS');
}

export function criSocketOption(): Option {
  return new Option('--cri-socket <path>', "the container runtime's socket, for liveness probes").env(
    'NSPROBE_CRI_SOCKET',
  );
}
