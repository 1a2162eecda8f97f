// Runs each example of the docs and of --help that needs no cluster, as it is written, on the installed package.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Agent, request } from 'undici';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { readRepoFile } from '../../support/deploy/chart.js';
import { codeBlocks, documentedPods } from '../../support/deploy/doc-examples.js';
import { Sandbox } from '../../support/netns/sandbox.js';
import { makeKeys } from '../../support/probes/keys.js';
import { OK } from '../../support/probes/servers.js';
import { REPO, run } from '../../support/run.js';
import { waitFor } from '../../support/wait-for.js';

const env = { PATH: `${process.env.NSPROBE_TEST_BIN!}:${process.env.PATH!}` };
const BEFORE = readRepoFile('test/fixtures/manifests/web.yaml');
const AFTER = readRepoFile('test/fixtures/manifests/web.converted.yaml');
const RUNS_NSPROBE = /(^|\| |sudo |exec |=\S+ )nsprobe \w/;
const NEEDS_CLUSTER =
  /^kubectl -n nsprobe exec|nsprobe (agent|controller|plan|status|why|release|doctor|uninstall-check|probe -n)\b/;
/** The suite is root already. Where an example only reads a manifest from a cluster, it gets one from a file. */
const STAND_INS = 'sudo() { "$@"; }; kubectl() { cat deployment.yaml; }';

async function helpLines(): Promise<string[]> {
  const help = async (...command: string[]) => (await run(['nsprobe', ...command, '--help'], { env })).stdout;
  const commands = (await help()).split('Commands:')[1]!.match(/(?<=^ {2})(?!help)[\w-]+/gm)!;
  const pages = await Promise.all(commands.map((command) => help(command)));
  return pages.flatMap((page) => /^Examples?:\n(.*?)\n\n/ms.exec(page)![1]!.split('\n'));
}

const lines = [...codeBlocks(REPO, 'sh').flatMap((block) => block.split('\n')), ...(await helpLines())];
const examples = [...new Set(lines.map((line) => line.trim()))].filter(
  (line) => RUNS_NSPROBE.test(line) && !NEEDS_CLUSTER.test(line),
);

let pod: Sandbox;
let keys: { cert: string; key: string };

beforeAll(async () => {
  [pod, keys] = await Promise.all([Sandbox.create(), makeKeys()]);
  await pod.listen('127.0.0.1', 8080, (peer) => peer.once('data', () => peer.end(OK)));
});

/** A folder with the files that the examples name. */
function workspace(): string {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-example-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const files = {
    'deployment.yaml': BEFORE,
    'manifests/web.yaml': BEFORE,
    'jobs/web.yaml': AFTER,
    'chart/Chart.yaml': 'apiVersion: v2\nname: my-app\nversion: 1.0.0\n',
    'chart/templates/web.yaml': AFTER,
    'probe.yaml': 'httpGet: {host: localhost, port: 8080}\ntimeoutSeconds: 30\n',
    'tls.crt': keys.cert,
    'tls.key': keys.key,
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

/** What an example gives: its exit code, and a text in its output or in a file that it writes. */
const OUTCOMES: [example: RegExp, code: number, text: string, file?: string][] = [
  [/lint -o json/, 0, '"findings": []'],
  [/nsprobe lint/, 0, 'probes: 2, findings: 0'],
  [/convert .*\| diff/, 1, 'readinessGates'],
  [/convert --in-place/, 0, 'readinessGates', 'manifests/web.yaml'],
  [/convert - > web/, 0, AFTER, 'web.yaml'],
  [/convert --allow-partial -$/, 0, AFTER],
  [/nsprobe probe/, 0, 'ProbeSucceeded'],
];

it('has an example for each outcome', () => {
  for (const [pattern] of [...OUTCOMES, [/webhook/]]) expect(examples).toContainEqual(expect.stringMatching(pattern));
});

it.for(examples.filter((line) => !line.includes('webhook')))('%s', async (line) => {
  const outcome = OUTCOMES.find(([pattern]) => pattern.test(line));
  if (!outcome) throw new Error('add this example to OUTCOMES');
  const [, code, text, file] = outcome;
  const cwd = workspace();
  const nameNamespace = `mount -t tmpfs none /run; mkdir /run/netns; ln -s ${pod.path} /run/netns/blue`;
  const setUp = line.includes('--netns') ? nameNamespace : '';
  const script = [STAND_INS, setUp, line.replace('4242', String(pod.pid))].join('\n');
  const command = ['unshare', '--mount', 'bash', '-eo', 'pipefail', '-c', script];
  const result = await run(command, { cwd, env, input: BEFORE, allowFailure: true });
  expect(result.code, result.stderr).toBe(code);
  expect(file ? readFileSync(join(cwd, file), 'utf8') : result.stdout).toContain(text);
});

it.for(examples.filter((line) => line.includes('webhook')))('%s', async (line) => {
  const child = spawn('sh', ['-c', `exec ${line}`], { cwd: workspace(), env, stdio: ['ignore', 'ignore', 'inherit'] });
  const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
  const reply = await waitFor('the webhook', () => request('https://127.0.0.1:9443/healthz', { dispatcher }));
  expect(reply.statusCode).toBe(200);
  await dispatcher.destroy();
  child.kill('SIGTERM');
  expect(await once(child, 'exit')).toEqual([0, null]);
});

it('finds nothing wrong in any annotation that the docs show', async () => {
  const pods = documentedPods(REPO);
  const { stdout } = await run(['nsprobe', 'lint', '-', join(REPO, 'deploy/examples')], {
    env,
    input: pods.join('\n---\n'),
  });
  expect(pods.length).toBeGreaterThan(15);
  expect(stdout).toBe(`pod templates: ${pods.length + 1}, probes: ${pods.length + 1}, findings: 0\n`);
});
