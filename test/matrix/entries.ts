import type { Versions } from '../support/cluster/node/versions.js';
import type { ClusterOptions } from '../support/cluster/start.js';
import { userNamespaceProblem } from './user-namespace-problem.js';

/** Test files, and the cluster that they have to themselves. */
export interface Entry extends ClusterOptions {
  name: string;
  versions: Versions;
  files: string[];
  /** Why this machine cannot run it, if it cannot. */
  problem?: () => Promise<string | undefined>;
}

const CORE = ['default-agent/main-job', 'default-agent/admission', 'liveness-agent/liveness'].map(
  (name) => `test/e2e/${name}.test.ts`,
);

export const ENTRIES: Entry[] = [
  {
    name: 'kubernetes-1.30',
    versions: { kubernetes: '1.30' },
    files: [...CORE, 'test/e2e/chart/takeover-twins.test.ts', 'test/matrix/webhook-gates.test.ts'],
  },
  { name: 'containerd-2', versions: { containerd: '2' }, files: CORE },
  {
    name: 'user-namespaces',
    // Kubelet refuses `hostUsers: false` with the default runtime.
    versions: { containerd: '2', runc: '1.4' },
    files: ['test/matrix/user-namespaces.test.ts'],
    problem: userNamespaceProblem,
  },
  {
    name: 'ipv6-only',
    versions: {},
    ipFamilies: ['IPv6'],
    files: [...CORE, 'test/matrix/ipv6-primary.test.ts', 'test/matrix/ipv6-only.test.ts'],
  },
  {
    name: 'ipv6-first',
    versions: {},
    ipFamilies: ['IPv6', 'IPv4'],
    files: [...CORE, 'test/matrix/ipv6-primary.test.ts', 'test/matrix/ipv6-first.test.ts'],
  },
  { name: 'crun', versions: { crun: '1.27' }, files: [...CORE, 'test/matrix/crun.test.ts'] },
  { name: 'two-nodes', versions: {}, files: ['test/matrix/two-nodes.test.ts'] },
  { name: 'unattended', versions: {}, files: ['test/matrix/unattended.test.ts'] },
];
