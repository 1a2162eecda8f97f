import { expect, it } from 'vitest';
import { toolIfAny } from '../support/deploy/tool-if-any.js';
import { REPO, run } from '../support/run.js';

const actionlint = await toolIfAny('actionlint');

it.skipIf(!actionlint).each(['ci', 'image'])('the %s workflow passes actionlint', async (name) => {
  const result = await run([actionlint, `.github/workflows/${name}.yaml`], { cwd: REPO, allowFailure: true });
  expect(result).toMatchObject({ code: 0, stdout: '' });
});
