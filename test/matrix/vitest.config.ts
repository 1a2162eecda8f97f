import { defineConfig } from 'vitest/config';
import { ON_A_CLUSTER } from '../../vitest.config.js';
import type {} from '../support/cluster/global-setup.js';

const clusterState = process.env.NSPROBE_MATRIX_CLUSTER;
if (!clusterState) throw new Error('these tests need the cluster that `npm run test:matrix` starts for them');

export default defineConfig({
  test: { ...ON_A_CLUSTER, include: ['test/{e2e,matrix}/**/*.test.ts'], provide: { clusterState } },
});
