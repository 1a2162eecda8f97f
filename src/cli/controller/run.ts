import { Controller } from '../../controller/controller.js';
import type { Policy } from '../../controller/rules.js';
import type { ListenAddress } from '../../server/server.js';
import { createLogger } from '../../telemetry/log.js';
import { systemClock } from '../../util/clock.js';
import { VERSION } from '../../util/version.js';
import { checkedName } from '../shared/cluster-pods.js';
import { EXIT } from '../shared/exit.js';
import { untilInterrupted } from '../shared/follow.js';
import { connectToCluster, serveMetrics } from '../shared/prerequisites.js';

export interface ControllerFlags {
  readonly graceSeconds: number;
  readonly whenUnverified: Policy['whenUnverified'];
  readonly ownNamespace: string;
  readonly kubeconfig?: string;
  readonly metricsAddress: ListenAddress;
  readonly logLevel: string;
}

export async function runController(flags: ControllerFlags): Promise<void> {
  const { graceSeconds, whenUnverified } = flags;
  const ownNamespace = checkedName('namespace', flags.ownNamespace);
  const client = await connectToCluster(flags);
  const log = createLogger(flags.logLevel);
  await untilInterrupted(async (signal) => {
    const policy = { graceMs: graceSeconds * 1000, whenUnverified };
    const controller = new Controller({ client, clock: systemClock, log, policy, ownNamespace, signal });
    const server = await serveMetrics(flags.metricsAddress, controller, log);
    const settings = { graceSeconds, whenUnverified, ownNamespace };
    log.info({ version: VERSION, apiServer: client.server, metrics: server.address(), ...settings }, 'started');
    await controller.run();
  });
  log.info('stopped');
  process.exit(EXIT.ok);
}
