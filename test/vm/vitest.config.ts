import { defineConfig } from 'vitest/config';
import { SLOWNESS } from '../support/wait-for.js';

// Only for main.ts, which boots the machine that this expects.
export default defineConfig({
  // Vite would look `localhost` up, and there is no resolver in here.
  server: { host: '127.0.0.1' },
  test: {
    include: ['test/{vm,e2e,slow}/**/*.test.ts'],
    globalSetup: 'test/vm/global-setup.ts',
    reporters: 'verbose',
    fileParallelism: false,
    maxConcurrency: 16,
    testTimeout: 240_000 * SLOWNESS,
    hookTimeout: 240_000 * SLOWNESS,
    teardownTimeout: 10_000 * SLOWNESS,
  },
});
