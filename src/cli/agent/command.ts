import { type Command, Option } from 'commander';
import type { PodName } from '../../conditions/types.js';
import type { ListenAddress } from '../../server/server.js';
import type { NamespaceGlobs } from '../../spec/namespaces.js';
import { systemClock } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';
import { VERSION } from '../../util/version.js';
import { CliError, EXIT } from '../shared/exit.js';
import {
  addLivenessOption,
  addNodeScopedReadsOption,
  addSandboxesOption,
  cgroupRootOption,
  criSocketOption,
  kubeconfigOption,
  launcherSocketOption,
  nodeNameOption,
  stateFolder,
} from '../shared/options.js';
import { connectToCluster, requirePrivileges, serveMetrics } from '../shared/prerequisites.js';
import {
  logLevelOption,
  metricsAddressOption,
  namespacesOption,
  ownPodOption,
  parseNamespaces,
  runtimeClassesOption,
} from '../shared/server-options.js';

interface Flags {
  readonly nodeName?: string;
  readonly ownPod?: PodName;
  readonly kubeconfig?: string;
  readonly metricsAddress: ListenAddress;
  readonly launcherSocket?: string;
  readonly criSocket?: string;
  readonly liveness?: boolean;
  readonly sandboxes?: boolean;
  readonly nodeScopedReads?: boolean;
  readonly namespaces?: NamespaceGlobs;
  readonly shadowNamespaces?: NamespaceGlobs;
  readonly cgroupRoot: string;
  readonly logLevel: string;
  readonly unsupportedRuntimeClasses: readonly string[];
}

export function register(program: Command): void {
  const command = program
    .command('agent')
    .description("probe this node's pods and write their conditions")
    .addOption(nodeNameOption())
    .addOption(ownPodOption('the pod that this runs in, which waits for an earlier agent to go'))
    .addOption(kubeconfigOption())
    .addOption(metricsAddressOption())
    .addOption(launcherSocketOption())
    .addOption(criSocketOption());
  addNodeScopedReadsOption(addSandboxesOption(addLivenessOption(command)))
    .addOption(namespacesOption())
    .addOption(
      new Option('--shadow-namespaces <glob,...>', "also run kubelet's own probes in these, only to compare")
        .env('NSPROBE_SHADOW_NAMESPACES')
        .argParser(parseNamespaces),
    )
    .addOption(cgroupRootOption())
    .addOption(logLevelOption())
    .addOption(runtimeClassesOption())
    .addHelpText(
      'after',
      `
Examples:
  sudo nsprobe agent --node-name worker-1 --kubeconfig ./kubeconfig
  NODE_NAME=worker-1 nsprobe agent --cri-socket /run/containerd/containerd.sock

Exit codes: 0 stopped by a signal, 2 wrong flags or kubeconfig, 4 missing privileges or helper.`,
    )
    .action(run);
}

async function run(flags: Flags): Promise<void> {
  const { nodeName, criSocket, liveness, sandboxes, namespaces, shadowNamespaces, unsupportedRuntimeClasses } = flags;
  if (!nodeName) throw new CliError(EXIT.usage, 'which node is this? Pass --node-name or set NODE_NAME');
  if (liveness && !criSocket && !flags.launcherSocket) {
    throw new CliError(EXIT.usage, '--liveness needs --launcher-socket. Without a launcher, pass --cri-socket');
  }
  if (sandboxes && !flags.launcherSocket)
    throw new CliError(EXIT.usage, "--sandboxes needs --launcher-socket: set the chart's sandboxes.enabled");
  await requirePrivileges(flags);
  const client = await connectToCluster(flags);
  const [{ Agent }, { linuxNode }, { createLogger }, { launcherFor, runtimeThrough }] = await Promise.all([
    import('../../agent/agent.js'),
    import('../../agent/linux-node.js'),
    import('../../telemetry/log.js'),
    import('../shared/launcher.js'),
  ]);
  const launcher = launcherFor(flags);
  const runtime = criSocket || liveness ? runtimeThrough(launcher) : undefined;
  const node = linuxNode({ launcher, runtime, cgroupRoot: flags.cgroupRoot, clock: systemClock });
  const log = createLogger(flags.logLevel, nodeName);

  // Node.js would print its warnings as plain text among the JSON.
  process
    .removeAllListeners('warning')
    .on('warning', (warning) => log.warn({ name: warning.name }, '%s', warning.message));

  const planOptions = { unsupportedRuntimeClasses, namespaces, shadowNamespaces, sandboxes };
  const { limitGarbage } = await import('../../agent/shares/garbage.js');
  const { containerMemoryLimit, superviseFrom } = await import('./supervision.js');
  const supervision = superviseFrom(stateFolder(), log);
  const memoryLimit = containerMemoryLimit();
  if (memoryLimit !== undefined) limitGarbage(memoryLimit);
  const agent = new Agent({
    nodeName,
    ownPod: flags.ownPod,
    client,
    node,
    planOptions,
    clock: systemClock,
    log,
    supervision,
    memoryLimit,
  });
  const server = await serveMetrics(flags.metricsAddress, agent, log);
  agent.start();
  log.info(
    { version: VERSION, apiServer: client.server, metrics: server.address(), liveness: !!node.runtime },
    'started',
  );

  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.once(signal, () => {
      void agent.stop().then(() => {
        supervision?.notes.close();
        log.info({ signal }, 'stopped');
        process.exit(EXIT.ok);
      });
    });
  }
  process.once('uncaughtException', (error) => {
    supervision?.notes.onFatalError();
    log.fatal({ stack: error.stack }, '%s', messageOf(error));
    process.exit(EXIT.unhealthy);
  });
}
