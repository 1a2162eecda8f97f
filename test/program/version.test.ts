import { appendFileSync, cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { readRepoFile } from '../support/deploy/chart.js';
import { npm } from '../support/deploy/package.js';
import { REPO, run } from '../support/run.js';

const CHART = 'deploy/chart/Chart.yaml';
const MANIFESTS = 'deploy/nsprobe.yaml';
const VERSIONED = [CHART, MANIFESTS, 'package-lock.json', 'package.json'];

const { version: current } = JSON.parse(readRepoFile('package.json')) as { version: string };

/** A repository with one commit, of the files that `npm version` needs. */
async function copyOfRepo() {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-version-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const path of [...VERSIONED, 'scripts/copy-version.js']) cpSync(join(REPO, path), join(folder, path));
  const git = async (args: string) => (await run(['git', ...args.split(' ')], { cwd: folder })).stdout;
  const settings = ['user.name test', 'user.email test@localhost', 'commit.gpgsign false', 'tag.gpgsign false'];
  for (const args of ['init', ...settings.map((each) => `config ${each}`), 'add .', 'commit -m copy']) await git(args);
  return { folder, git, read: (path: string) => readFileSync(join(folder, path), 'utf8') };
}

it('npm version commits and tags the chart and the manifests with the new version', async () => {
  const { folder, git } = await copyOfRepo();
  await npm(folder, 'version', '98.7.6');
  expect(await git('status --porcelain')).toBe('');
  expect(parse(await git(`show v98.7.6:${CHART}`))).toMatchObject({ version: '98.7.6', appVersion: '98.7.6' });
  const manifests = await git(`show v98.7.6:${MANIFESTS}`);
  expect(manifests).toContain('image: "nsprobe:98.7.6"');
  expect(manifests).not.toMatch(new RegExp(`(nsprobe[:-]|version: "?)${current}`));
  expect(manifests.replaceAll('98.7.6', current)).toBe(readRepoFile(MANIFESTS));
});

it('with --no-git-tag-version, it changes the same files and stages none', async () => {
  const { folder, git } = await copyOfRepo();
  await npm(folder, 'version', '98.7.6', '--no-git-tag-version');
  expect(await git('status --porcelain')).toBe(VERSIONED.map((path) => ` M ${path}\n`).join(''));
});

it("it replaces a pre-release in labels however they are quoted, and leaves others' versions", async () => {
  const { folder, read } = await copyOfRepo();
  const lines = (version: string) =>
    ['', '"', "'"].map((quote) => `app.kubernetes.io/version: ${quote}${version}${quote}\n`).join('') +
    'image: "other:98.0.0-rc.1"\n';
  appendFileSync(join(folder, MANIFESTS), lines('98.0.0-rc.1'));
  await npm(folder, 'version', '98.0.0', '--no-git-tag-version');
  expect(read(MANIFESTS)).toContain(lines('98.0.0'));
});
