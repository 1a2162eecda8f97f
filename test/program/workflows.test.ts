import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { PACKAGES } from '../support/cluster/tools/packages.js';
import { readRepoFile } from '../support/deploy/chart.js';
import { toolIfAny } from '../support/deploy/tool-if-any.js';
import { REPO, run } from '../support/run.js';

interface Job {
  if?: string;
  needs?: string;
  uses?: string;
  permissions?: object;
  steps?: { uses?: string; run?: string }[];
}

interface Workflow {
  on: object;
  permissions: object;
  jobs: Record<string, Job>;
}

const FOLDER = '.github/workflows';
const FILES = readdirSync(join(REPO, FOLDER));
const readWorkflow = (file: string) => parse(readRepoFile(`${FOLDER}/${file}`)) as Workflow;
const usesSecrets = (part: object) => /\bsecrets\b/.test(JSON.stringify(part));

const actionlint = await toolIfAny('actionlint');

it.skipIf(!actionlint).each(FILES)('%s passes actionlint', async (file) => {
  const result = await run([actionlint, `${FOLDER}/${file}`], { cwd: REPO, allowFailure: true });
  expect(result).toMatchObject({ code: 0, stdout: '' });
});

it("a job that holds a secret uses only GitHub's own actions, or ones pinned by commit", () => {
  const jobs = FILES.flatMap((file) => Object.values(readWorkflow(file).jobs)).filter(usesSecrets);
  const actions = jobs.flatMap((job) => [job, ...(job.steps ?? [])]).flatMap(({ uses }) => uses ?? []);
  expect(actions).not.toEqual([]);
  for (const action of actions) expect(action).toMatch(/^actions\/|@[0-9a-f]{40}$/);
});

describe('the release workflow', () => {
  const { jobs, ...settings } = readWorkflow('release.yaml');
  const { publish, ...otherJobs } = jobs;
  const steps = publish!.steps!;

  it('publishes only after both suites of tests have passed', () => {
    expect(steps.at(-1)).toEqual({ run: 'scripts/release.sh' });
    expect(jobs[publish!.needs!]).toMatchObject({ uses: `./${FOLDER}/ci.yaml` });
    // With a condition such as always(), a job runs even if one that it needs has failed.
    expect(publish!.if).toBeUndefined();
    expect(readWorkflow('ci.yaml').jobs.test).toMatchObject({
      strategy: { matrix: { suite: [{ command: '.ci/run' }, { command: 'npm run test:slow' }] } },
    });
  });

  it('gives the password to one step, which passes it on through stdin', () => {
    expect(usesSecrets({ settings, otherJobs, publish: { ...publish, steps: [] } })).toBe(false);
    expect(steps.filter(usesSecrets).map((step) => step.run)).toEqual([expect.stringContaining('--password-stdin')]);
  });

  it('lets only the publishing job sign, and no job write to the repository', () => {
    expect(settings.permissions).toEqual({ contents: 'read' });
    expect(publish!.permissions).toEqual({ contents: 'read', 'id-token': 'write' });
    expect(Object.values(otherJobs).filter((job) => job.permissions)).toEqual([]);
  });

  it.each(['cosign', 'crane', 'syft'] as const)('installs the %s that the release test fetches', (name) => {
    expect(steps.flatMap((step) => step.run?.split(/\s+/) ?? [])).toContain(PACKAGES[name].conda);
  });
});
