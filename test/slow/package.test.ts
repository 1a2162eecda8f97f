import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { cluster, describeCluster, REPO, tool, useNamespace, waitFor } from '../support/cluster/index.js';
import { NOT_INHERITED, npm } from '../support/deploy/package.js';
import { makeKeys } from '../support/probes/keys.js';
import { run } from '../support/run.js';

const SOURCES = /^(bin|deploy|native|scripts|src)\/|^(\.gitignore|LICENSE|package.*\.json|tsconfig.*\.json)$/;
const HELPER = `dist/nsprobe-helper-linux-${process.arch}`;

describeCluster('the package, installed outside the checkout', () => {
  const ns = useNamespace('package');
  let folder: string;
  const installed = (from: string, path = '') => join(folder, from, 'node_modules/nsprobe', path);
  const command = (from: string) => join(folder, from, 'node_modules/.bin/nsprobe');

  async function install(from: string, ...args: string[]) {
    mkdirSync(join(folder, from));
    writeFileSync(join(folder, from, 'package.json'), '{}');
    await npm(join(folder, from), 'install', ...args);
  }

  /** The work tree as it is now, without dist/, as a repository of its own. */
  async function snapshot(clone: string) {
    const { stdout } = await run(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
      cwd: REPO,
    });
    const files = stdout.split('\0').filter((file) => SOURCES.test(file) && existsSync(join(REPO, file)));
    for (const file of files) cpSync(join(REPO, file), join(clone, file));
    const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];
    for (const args of ['init', 'add .', 'commit -m snapshot']) await run([...git, ...args.split(' ')], { cwd: clone });
  }

  async function installPacked(clone: string) {
    symlinkSync(join(REPO, 'node_modules'), join(clone, 'node_modules'));
    const tarball = (await npm(clone, 'pack', '--silent')).stdout.trim();
    await install("a user's tarball", '--ignore-scripts', join(clone, tarball));
  }

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'nsprobe-package-'));
    const clone = join(folder, 'clone');
    await snapshot(clone);
    await Promise.all([installPacked(clone), install('git', `git+file://${clone}`), cluster.agent.stop()]);
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  it.for([
    ["a user's tarball", 'packed'],
    ['git', 'cloned'],
  ] as const)('does the main job when installed from %s', async ([from, pod]) => {
    await ns.createPod(pod, { probes: { ready: 'httpGet: {host: localhost, port: 8080}\nperiodSeconds: 0.2' } });
    const flags = ['--node-name', cluster.node.name, '--metrics-address', '127.0.0.1:0'];
    const agent = await cluster.node.spawn([command(from), 'agent', ...flags], { cwd: folder });
    const exited = agent.exited.then(() => Promise.reject(new Error(`the agent exited: ${agent.output()}`)));
    try {
      await Promise.race([exited, ns.waitForReady(pod)]);
      await (await ns.app(pod)).setMode('503');
      expect((await ns.waitForReason(pod, 'ProbeFailed')).message).toContain('503');
    } finally {
      await agent.stop();
    }
  });

  it.for(["a user's tarball", 'git'])('runs every other command when installed from %s', async (from) => {
    const manifest = join(REPO, 'test/fixtures/manifests/web.yaml');
    const { cert, key } = await makeKeys();
    for (const [name, text] of Object.entries({ cert, key })) writeFileSync(join(folder, name), text);
    const onNode = ['--node-name', cluster.node.name];
    const tools: Record<string, [args: string[], output: RegExp]> = {
      probe: [['packed', '-n', ns.name, ...onNode], /HTTP status 503/],
      lint: [[manifest], /findings: 0/],
      convert: [[manifest], /readinessGates/],
      plan: [['-n', ns.name], /2 workloads/],
      status: [['-n', ns.name], /packed .*ProbeFailed/],
      why: [['packed', '-n', ns.name], /is not Ready/],
      doctor: [onNode, /^helper +ok /m],
      release: [['-n', ns.name, '--dry-run'], /packed/],
      'uninstall-check': [[], /pod\/packed/],
    };
    const servers = {
      controller: ['--metrics-address=127.0.0.1:0'],
      webhook: ['--address=127.0.0.1:0', '--tls-cert-file=cert', '--tls-key-file=key'],
      certificate: ['--metrics-address=127.0.0.1:0'],
    };
    const listed = (await run([command(from), '--help'])).stdout.match(/(?<=^ {2})(?!help)\w[\w-]+/gm)!;
    expect(listed.filter((name) => !(name in { ...tools, ...servers }))).toEqual(['agent']);

    for (const [name, [args, output]] of Object.entries(tools)) {
      const { stdout, stderr } = await cluster.node.run([command(from), name, ...args], { allowFailure: true });
      expect(stdout, `${name}: ${stderr}`).toMatch(output);
    }
    for (const [name, args] of Object.entries(servers)) {
      const server = await cluster.node.spawn([command(from), name, ...args], { cwd: folder });
      await waitFor(`${name} to start`, () => server.output().includes('"started"')).finally(() => server.stop());
    }
  });

  it('is a plugin of kubectl too', async () => {
    const env = { PATH: `${join(folder, 'git/node_modules/.bin')}:${process.env.PATH!}` };
    expect((await run([await tool('kubectl'), 'nsprobe', 'status', '--help'], { env })).stdout).toContain('--watch');
  });

  it("carries the bundled libraries' licences", () => {
    const notices = readFileSync(installed('git', 'dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
    const { dependencies } = JSON.parse(readFileSync(join(REPO, 'package.json'), 'utf8')) as { dependencies: object };
    for (const name of Object.keys(dependencies)) expect(notices).toContain(`-\n${name} `);
    expect(notices).toContain('Permission is hereby granted');
  });

  it('says how to build a missing helper, and that works', async () => {
    const from = "a user's tarball";
    const nsprobe = (name: string) =>
      cluster.node.run([command(from), name, '--node-name', cluster.node.name], { allowFailure: true });
    rmSync(installed(from, HELPER));
    const { code, stderr } = await nsprobe('agent');
    expect(code).toBe(4);
    await run(['sh', '-c', /there is no helper for .*: (sh .*)/.exec(stderr)![1]!], { cwd: '/' });
    expect((await nsprobe('doctor')).stdout).toMatch(/^helper +ok /m);
  });

  it('says how to build a copy for which npm ran no scripts, and that works', async () => {
    // This is what --ignore-scripts leaves of an install from git.
    rmSync(installed('git', 'dist'), { recursive: true });
    const { code, stderr } = await run([command('git'), '--version'], { allowFailure: true });
    expect(code).toBe(4);
    const env = { ...NOT_INHERITED, npm_config_prefer_offline: 'true' };
    await run(['sh', '-c', /Build it with: (.*)/.exec(stderr)![1]!], { cwd: '/', env });
    const { stdout } = await cluster.node.run([command('git'), 'doctor', '--node-name', cluster.node.name]);
    expect(stdout).toMatch(/^helper +ok /m);
  });
});
