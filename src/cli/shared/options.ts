import { type Command, Option } from 'commander';
import { quote } from '../../util/printable.js';
import { CliError, EXIT } from './exit.js';

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'how to print the results').choices(['text', 'json']).default('text');
}

export function kubeconfigOption(): Option {
  return new Option(
    '--kubeconfig <file>',
    "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's own account)",
  );
}

export function addClusterOptions(command: Command): Command {
  return command
    .addOption(kubeconfigOption())
    .option('--context <name>', 'kubeconfig context (default: the current one)');
}

export function namespaceOption(): Option {
  return new Option('-n, --namespace <name>', "namespace (default: the context's)");
}

export function addNamespaceOptions(command: Command): Command {
  return command
    .addOption(namespaceOption())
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

export function addLivenessOption(command: Command): Command {
  return addSwitch(command, '--liveness', 'NSPROBE_LIVENESS', 'the launcher at --launcher-socket has a CRI socket');
}

export function addSandboxesOption(command: Command): Command {
  const meaning = 'the launcher at --launcher-socket can open relays in sandboxed pods';
  return addSwitch(command, '--sandboxes', 'NSPROBE_SANDBOXES', meaning);
}

/** For the commands that read manifests, which show no sidecar that the webhook is yet to add. */
export function assumeSandboxesOption(): Option {
  return new Option('--sandboxes', "take gVisor and Kata pods to be probed, as with the chart's sandboxes.enabled");
}

export function addNodeScopedReadsOption(command: Command): Command {
  const meaning = 'list pods as the node, through constrained impersonation';
  return addSwitch(command, '--node-scoped-reads', 'NSPROBE_NODE_SCOPED_READS', meaning);
}

/** Commander would take any value of the variable for "on", so this reads it. */
function addSwitch(command: Command, flag: string, variable: string, meaning: string): Command {
  const option = new Option(flag, `${meaning} (env: ${variable}=true)`);
  const name = option.attributeName();
  return command.addOption(option).hook('preAction', () => {
    if (!command.getOptionValue(name)) command.setOptionValue(name, isOn(variable));
  });
}

function isOn(variable: string): boolean {
  const value = process.env[variable]?.trim() ?? '';
  if (/^(true|1|yes|on)$/i.test(value)) return true;
  if (/^(false|0|no|off|)$/i.test(value)) return false;
  throw new CliError(EXIT.usage, `${variable} must be true or false, not ${quote(value)}`);
}

export function criSocketOption(): Option {
  return new Option('--cri-socket <path>', "the container runtime's socket, for liveness probes").env(
    'NSPROBE_CRI_SOCKET',
  );
}

export function cgroupRootOption(): Option {
  return new Option('--cgroup-root <path>', "where the node's cgroups are mounted, to explain timeouts")
    .env('NSPROBE_CGROUP_ROOT')
    .default('/sys/fs/cgroup');
}

/** Set where the agent runs under its supervisor, which reads the same variable. */
export function stateFolder(): string | undefined {
  return process.env.NSPROBE_STATE_DIR || undefined;
}
