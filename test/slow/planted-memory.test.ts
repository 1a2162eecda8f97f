// Apart from planted-bugs.test.ts so that `npm run test:vm` can run it on cgroup v2, where the limit kills a container.
import { it } from 'vitest';
import { describeCluster } from '../support/cluster/index.js';
import { expectContained, Neighbours } from '../support/planted/trial.js';

describeCluster('memory that grows without end', () => {
  const neighbours = new Neighbours('planted-memory');

  it.for([
    { bug: 'memory', way: 'annotation', cause: 'memory' },
    { bug: 'leak', way: 'reply', cause: 'memory' },
  ] as const)('costs the neighbours seconds, when set off by a pod through its $way', (trial) =>
    expectContained(neighbours, trial),
  );
});
