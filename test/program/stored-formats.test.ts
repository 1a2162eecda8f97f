// The conditions that those commits wrote are in test/slow/upgrade.test.ts and test/slow/first-format.test.ts.
import { expect, it } from 'vitest';
import { documentedPods } from '../support/deploy/doc-examples.js';
import { checkOut, FORMATS } from '../support/deploy/released.js';
import { NSPROBE, run } from '../support/run.js';

it.each(FORMATS)('reads every annotation that the docs of %s show', async (commit) => {
  const pods = documentedPods(await checkOut(commit));
  const { stdout } = await run([process.execPath, NSPROBE, 'lint', '-'], { input: pods.join('\n---\n') });
  expect(pods.length).toBeGreaterThan(5);
  expect(stdout).toBe(`pod templates: ${pods.length}, probes: ${pods.length}, findings: 0\n`);
});
