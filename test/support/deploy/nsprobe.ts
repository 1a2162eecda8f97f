import { join } from 'node:path';
import { cluster, REPO } from '../cluster/index.js';

export const NSPROBE = join(REPO, 'bin/nsprobe.js');

/** Runs the built command line in the node, as an administrator unless the arguments name another kubeconfig. */
export const nsprobe = (...args: string[]) =>
  cluster.node.run([process.execPath, NSPROBE, ...args], { allowFailure: true });
