import { expect, it } from 'vitest';
import { AGENT_ERROR_CAUSES } from '../../src/util/agent-error.js';
import { readRepoFile, RULES } from '../support/deploy/chart.js';
import { toolIfAny } from '../support/deploy/tool-if-any.js';
import { REPO, run } from '../support/run.js';

const promtool = await toolIfAny('promtool');
const RULE_TESTS = 'test/fixtures/alert-tests.yaml';

it.skipIf(!promtool)('the alerts pass their rule tests', async () => {
  const { stdout } = await run([promtool, 'test', 'rules', RULE_TESTS], { cwd: REPO });
  expect(stdout).toContain('SUCCESS');
});

it('each alert has a runbook entry and a rule test', () => {
  const alerts = RULES.groups.flatMap(({ rules }) => rules.flatMap(({ alert }) => alert ?? []));
  const named = (path: string, pattern: RegExp) => [...new Set(readRepoFile(path).match(pattern))];
  expect(named('docs/alerts.md', /(?<=^### )\w+/gm)).toEqual(alerts);
  expect(named(RULE_TESTS, /(?<=alertname: )\w+/g)).toEqual(alerts);
});

it('the runbook covers each cause of agent errors', () => {
  const runbook = readRepoFile('docs/alerts.md');
  expect(AGENT_ERROR_CAUSES.filter((cause) => !runbook.includes(`\`${cause}\``))).toEqual([]);
});
