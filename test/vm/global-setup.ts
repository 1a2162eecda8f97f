import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import type {} from '../support/cluster/global-setup.js';
import type { TestNode } from '../support/cluster/node/node.js';
import { startCluster } from '../support/cluster/start.js';
import { step } from '../support/progress.js';
import { GUEST_OUTBOX } from './machine.js';

/** Starts the usual cluster, but with AppArmor, and never skips. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const { cluster, stop } = await startCluster(step);
  step('Turning AppArmor on in containerd');
  await enableAppArmor(cluster.node);
  project.provide('clusterState', cluster.node.state);
  return async () => {
    saveLogs(cluster.node);
    await stop();
  };
}

/** The usual cluster has it off, as containerd's profile would stay loaded in the host's kernel. */
async function enableAppArmor(node: TestNode): Promise<void> {
  const config = join(node.state, 'containerd.toml');
  writeFileSync(config, readFileSync(config, 'utf8').replace('disable_apparmor = true', 'disable_apparmor = false'));
  await node.restart('containerd');
}

function saveLogs({ state }: TestNode): void {
  for (const name of readdirSync(state).filter((name) => name.endsWith('.log'))) {
    writeFileSync(join(GUEST_OUTBOX, name), readFileSync(join(state, name)));
  }
}
