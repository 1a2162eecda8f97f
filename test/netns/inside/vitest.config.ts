import { defineConfig } from 'vitest/config';

// Only for ../isolated.test.ts, which makes the namespaces that these suites expect.
export default defineConfig({
  // Vite would look `localhost` up, and there is no resolver in here.
  server: { host: '127.0.0.1' },
  test: {
    include: ['test/netns/inside/*.suite.ts'],
    maxWorkers: 1,
    // A failure may leave processes behind, and the later tests would then only time out and hide it.
    bail: 1,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 10 } },
  },
});
