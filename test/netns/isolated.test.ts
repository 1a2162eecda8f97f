/**
 * Runs each suite of inside/ in namespaces of its own, as a small node: process 1 holds "the node's" network
 * namespace, and the tests run in another, as the agent does. Whatever a suite starts ends with its PID namespace.
 */
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { locate, tool } from '../support/cluster/tools/index.js';
import { installGlobally } from '../support/deploy/package.js';
import { REPO, run } from '../support/run.js';
import { rootProblem, skipLoudly } from '../support/skip.js';
import { waitFor } from '../support/wait-for.js';

const UNSHARE = ['unshare', ...(rootProblem() ? ['--user', '--map-root-user'] : []), '--net', '--pid', '--mount-proc'];
const INIT = `unshare --net setsid sh -c 'ip link set lo up && exec "$@"' sh "$@"; exit`;

async function namespaceProblem() {
  if (process.platform !== 'linux') return 'Linux is needed';
  const { code, stderr } = await run([...UNSHARE, '--fork', 'true'], { allowFailure: true });
  return code === 0 ? undefined : `root or user namespaces are needed (${stderr.trim()})`;
}

/** This process's own cgroup, in a hierarchy where a child needs no set-up. */
function ownCgroup() {
  const [mounts, own] = ['/proc/self/mounts', '/proc/self/cgroup'].map((file) => readFileSync(file, 'utf8'));
  const unified = /^\S+ (\S+) cgroup2 /m.exec(mounts!)?.[1];
  return unified ? unified + /^0::(.*)/m.exec(own!)![1]! : `/sys/fs/cgroup/pids${/:pids:(.*)/.exec(own!)![1]!}`;
}

async function runInside(suite: string, node: string, env: NodeJS.ProcessEnv = {}) {
  const vitest = [node, 'node_modules/vitest/vitest.mjs', 'run', '--config', 'test/netns/inside/vitest.config.ts'];
  const PATH = `${process.env.PATH!}:${dirname(await tool('ip'))}`;
  const { code, stdout, stderr } = await run(
    [...UNSHARE, '--fork', '--kill-child', 'sh', '-c', INIT, 'sh', ...vitest, `${suite}.suite.ts`],
    { cwd: REPO, env: { PATH, NO_COLOR: '1', ...env }, allowFailure: true },
  );
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/Tests +(\d+) passed \(\1\)/);
}

describe.skipIf(skipLoudly('the namespace tests', await namespaceProblem())).concurrent('real namespaces', () => {
  let folder: string;
  let env: NodeJS.ProcessEnv;
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'nsprobe-netns-'));
    env = { NSPROBE_HELPER: join(folder, 'nsprobe-helper') };
    await run(['sh', join(REPO, 'native/build.sh'), env.NSPROBE_HELPER!]);
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  it.for(['node20', 'node24'] as const)('the helper, on %s', async (node) => {
    await runInside('helper', await tool(node), env);
  });

  it.for(['node20', 'node24'] as const)("the queues of the agent's port, on %s", async (node) => {
    await runInside('accept-queues', await tool(node), env);
  });

  it("service meshes' rules", async () => {
    const { binary, libraryPath } = await locate('xtables-legacy-multi');
    // A fetched iptables is not where it expects its extensions.
    const XTABLES_LIBDIR = libraryPath.map((path) => join(path, 'xtables')).find(existsSync);
    const iptables = { NSPROBE_TEST_IPTABLES: binary, LD_LIBRARY_PATH: libraryPath.join(':'), XTABLES_LIBDIR };
    await runInside('mesh', process.execPath, { ...env, ...iptables, XTABLES_LOCKFILE: join(folder, 'lock') });
  });

  it('the seccomp filter', () => runInside('seccomp', process.execPath));

  it('nsprobe probe and nsprobe doctor, with no cluster', async () => {
    await runInside('commands', process.execPath, { ...env, NSPROBE_TEST_NODE24: await tool('node24') });
  });

  it('the examples of the docs and of --help, on the installed package', async () => {
    const bin = await installGlobally(join(folder, 'package'));
    await runInside('examples', process.execPath, { NSPROBE_TEST_BIN: `${bin}:${dirname(await tool('helm'))}` });
  });

  it.skipIf(skipLoudly('the cgroup tests', rootProblem())).for([
    ['finding, keeping and watching a pod', 'cgroups', 'node24'],
    ['the launcher', 'launcher.cgroups', 'node20'],
  ] as const)('%s, in the %s suites, on %s', { timeout: 240_000 }, async ([, suites, node]) => {
    const cgroup = mkdtempSync(join(ownCgroup(), 'nsprobe-test-'));
    try {
      await runInside(suites, await tool(node), { ...env, NSPROBE_TEST_CGROUP: cgroup });
    } finally {
      await waitFor('the cgroups to empty', () => run(['find', cgroup, '-type', 'd', '-delete']));
    }
  });
});
