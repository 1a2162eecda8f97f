import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const project = (name: string, groupOrder: number, options: object = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], sequence: { groupOrder }, ...options },
});

/** One cluster serves every file, and some files restart its parts. */
export const ON_A_CLUSTER = { fileParallelism: false, maxConcurrency: 16, testTimeout: 240_000, hookTimeout: 240_000 };
const WITH_CLUSTER = { globalSetup: 'test/support/cluster/global-setup.ts', ...ON_A_CLUSTER };
const SIDE_BY_SIDE = { maxWorkers: '100%', testTimeout: 120_000, hookTimeout: 120_000 };

/** Keeps a folder's files together, so that the agent that they share is deployed once. */
class ByPath extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return Promise.resolve(files.toSorted((a, b) => a.moduleId.localeCompare(b.moduleId, 'en')));
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: ByPath },
    projects: [
      project('unit', 0, SIDE_BY_SIDE),
      project('program', 0, SIDE_BY_SIDE),
      project('netns', 1, SIDE_BY_SIDE),
      project('e2e', 2, WITH_CLUSTER),
      project('slow', 3, WITH_CLUSTER),
    ],
  },
});
