// Copies the version in package.json to the chart and the plain manifests. `npm version` runs it.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** Each pattern matches the text just before a version. */
const PLACES = {
  'deploy/chart/Chart.yaml': /^(?:version|appVersion): ["']?/,
  'deploy/nsprobe.yaml': /\bimage: ["']?nsprobe:|\bapp\.kubernetes\.io\/version: ["']?/,
};

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { version } = JSON.parse(readFileSync('package.json', 'utf8'));

for (const [file, before] of Object.entries(PLACES)) {
  const oldVersions = new RegExp(`(?<=${before.source})\\d[\\w.+-]*`, 'gm');
  writeFileSync(file, readFileSync(file, 'utf8').replace(oldVersions, version));
}

// npm commits only its own files and what is staged. It passes --no-git-tag-version on as an empty value.
const npmWillCommit = existsSync('.git') && !['', 'false'].includes(process.env.npm_config_git_tag_version);
if (npmWillCommit) execFileSync('git', ['add', ...Object.keys(PLACES)]);
