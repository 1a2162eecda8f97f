import { expect, it } from 'vitest';
import { containersToWatch } from '../../../src/pod/watched-containers.js';
import { containerWith, probeWith, runnable, viewWith } from '../../support/agent/fixtures.js';

const view = viewWith(
  containerWith({ name: 'app', id: 'app' }),
  containerWith({ name: 'job', id: 'job', mayFinish: true }),
  containerWith({ name: 'crashed', id: undefined }),
);

it.each([
  [[['app']], ['app']],
  [[['job']], ['job']],
  [[['crashed']], []],
  [[['app', 'job']], ['app']],
  [[['job'], ['app', 'job']], ['app']],
])('for probes that follow %j, watches %j', (groups, ids) => {
  const plan = groups.map((containers) => runnable(probeWith({ containers })));
  expect(containersToWatch(view, plan)).toEqual(ids);
});
