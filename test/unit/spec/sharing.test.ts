// The agent keeps a pod's plan, so what follows the pod's size must be in it once.
import { expect, it } from 'vitest';
import { planPod } from '../../../src/spec/plan.js';
import { type OwnProbe, probeOf } from '../../../src/spec/types.js';

const OPTIONS = { unsupportedRuntimeClasses: [], canStopContainers: true };
const keyOf = (index: number) => `nsprobe.io/p${index}`;

function podOf(texts: readonly string[]) {
  return {
    metadata: { annotations: Object.fromEntries(texts.map((text, index) => [keyOf(index), text])) },
    spec: {
      containers: Array.from({ length: 1000 }, (_, index) => ({ name: `c${index}` })),
      readinessGates: Array.from({ length: 64 }, (_, index) => ({ conditionType: keyOf(index) })),
    },
  };
}

/** The different lists of containers that the entries hold. */
function listsIn(plan: readonly OwnProbe[]) {
  const lists = plan.map((entry) => (entry.kind === 'runnable' ? entry.probe : entry.intent).containers);
  return [...new Set(lists)].filter((list) => list !== undefined);
}

const valid = Array.from({ length: 16 }, (_, index) => `tcpSocket: {port: ${index + 1}}`);

it('gives valid and invalid probes that follow every container one list of them', () => {
  const plan = planPod(podOf(valid.map((text, index) => (index % 2 ? text : `${text}\ntypo: 1`))), OPTIONS);
  expect([plan.length, listsIn(plan).map(({ length }) => length)]).toEqual([64, [1000]]);
});

it('keeps to one list while edit after edit leaves a last valid probe behind', () => {
  let plan = planPod(podOf(valid), OPTIONS);
  for (let broken = 1; broken <= valid.length; broken++) {
    const lastValid = new Map(plan.flatMap((entry) => (entry.kind === 'runnable' ? [[entry.key, entry.probe]] : [])));
    plan = planPod(podOf(valid.map((text, index) => (index < broken ? 'typo' : text))), { ...OPTIONS, lastValid });
  }
  expect([plan.filter(probeOf).length, listsIn(plan).length]).toEqual([16, 1]);
});
