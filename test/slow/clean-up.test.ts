import { spawn } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, it } from 'vitest';
import { describeCluster, REPO, waitFor } from '../support/cluster/index.js';

const CGROUPS = '/sys/fs/cgroup';

/** What a cluster has on the host. A cgroup cannot be removed while it holds a process, so these cover processes. */
function traces(state: string): string[] {
  const hierarchies = [CGROUPS, ...readdirSync(CGROUPS).map((name) => join(CGROUPS, name))];
  const paths = [state, ...hierarchies.map((hierarchy) => join(hierarchy, basename(state)))];
  return paths.filter((path) => existsSync(path));
}

describeCluster('a second test cluster', () => {
  it('runs beside the first, and leaves nothing on the host when its parent is killed', async () => {
    const parent = spawn(process.execPath, ['--import', 'tsx', 'test/support/cluster/one-pod.ts'], {
      cwd: REPO,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    let output = '';
    parent.stdout.on('data', (chunk) => (output += String(chunk)));
    try {
      await waitFor('its pod to run', () => output.endsWith('\n') || parent.exitCode !== null, { timeoutMs: 200_000 });
      expect(parent.exitCode).toBeNull();
      expect(traces(output.trim()).length).toBeGreaterThan(1);
    } finally {
      parent.kill('SIGKILL');
    }
    await waitFor('every trace to go', () => traces(output.trim()).length === 0);
  });
});
