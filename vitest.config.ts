import { defineConfig } from 'vitest/config';

const project = (name: string, groupOrder: number, options: object = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], sequence: { groupOrder }, ...options },
});

/** One cluster serves every file, and some files restart its parts. */
export const ON_A_CLUSTER = { fileParallelism: false, maxConcurrency: 16, testTimeout: 240_000, hookTimeout: 240_000 };

export default defineConfig({
  test: {
    projects: [
      project('unit', 0, { testTimeout: 60_000, hookTimeout: 60_000 }),
      project('netns', 1, { testTimeout: 120_000, hookTimeout: 120_000 }),
      project('e2e', 2, { globalSetup: 'test/support/cluster/global-setup.ts', ...ON_A_CLUSTER }),
    ],
  },
});
