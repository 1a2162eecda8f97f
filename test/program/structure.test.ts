// The checks that keep the source in shape can fail.
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { readRepoFile } from '../support/deploy/chart.js';
import { REPO, run } from '../support/run.js';

/** Runs a tool of the project's in a folder that has these files, the lint rules and src/conditions. */
function check(files: Record<string, string>, program: string, ...args: string[]) {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-structure-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const path of ['package.json', '.dependency-cruiser.js', 'src/conditions']) {
    cpSync(join(REPO, path), join(folder, path), { recursive: true });
  }
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return run([join(REPO, 'node_modules/.bin', program), ...args], { cwd: folder, allowFailure: true });
}

it('a misspelt reason does not compile', async () => {
  const source = `import type { Condition } from './src/conditions/types.js';
    export const right = (condition: Condition) => condition.reason === 'ProbeFailed';
    export const read = (condition: Condition) => condition.reason === 'ProbeFaild';
    export const written: Condition['reason'] = 'Unverifed';`;
  const flags = '--noEmit --strict --skipLibCheck --module nodenext --lib es2023'.split(' ');
  const { stdout } = await check({ 'use.ts': source }, 'tsc', ...flags, 'use.ts');
  expect(stdout.match(/^\S+\(\d+/gm)).toEqual(['use.ts(3', 'use.ts(4']);
});

it.each([
  ['no-cycle', { 'src/net/a.ts': "import type {} from './b.js';", 'src/net/b.ts': "import './a.js';" }],
  ['not-in-allowed', { 'src/net/a.ts': "import '../conditions/types.js';" }],
])('npm run lint refuses an import by the rule %s', async (rule, files) => {
  expect(readRepoFile('package.json')).toMatch(/"lint": ".*&& depcruise src &&/);
  const { code, stdout } = await check(files, 'depcruise', 'src');
  expect([code, stdout]).toEqual([1, expect.stringContaining(`error ${rule}: src/net/a.ts`)]);
});
