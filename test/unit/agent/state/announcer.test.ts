import { expect, it } from 'vitest';
import { Announcer, type Notice } from '../../../../src/agent/state/announcer.js';
import type { Reason } from '../../../../src/conditions/reasons.js';
import { conditionWith, T0, TYPO } from '../../../support/agent/fixtures.js';

const HALF_HOUR = 30 * 60_000;

function announcing(adopted?: Reason, message?: string) {
  const announcer = new Announcer();
  const start = 10 * HALF_HOUR;
  if (adopted) announcer.adopt(conditionWith(adopted, T0, message), start);
  return (reason: Reason, at = 0, trouble?: Notice, ending = false) =>
    announcer
      .due(conditionWith(reason, T0, message), trouble, ending, start + at)
      .map((event) => `${event.type} ${event.reason}`);
}

it('announces each change of reason but a first success', () => {
  const due = announcing();
  expect(due('Starting')).toEqual(['Warning Starting']);
  expect(due('ProbeSucceeded')).toEqual([]);
  expect(due('ProbeFailed')).toEqual(['Warning ProbeFailed']);
  expect(due('ProbeSucceeded')).toEqual(['Normal ProbeSucceeded']);
  expect(due('ProbeSucceeded', HALF_HOUR)).toEqual([]);
});

it('repeats a Warning every 30 minutes, counted from its adoption', () => {
  const due = announcing('ProbeFailed');
  const times = [0, HALF_HOUR - 1, HALF_HOUR, HALF_HOUR + 1, 2 * HALF_HOUR];
  expect(times.map((at) => due('ProbeFailed', at).length)).toEqual([0, 0, 1, 0, 1]);
});

it('warns of a typo that the condition may not show, and of each new one', () => {
  const due = announcing('ProbeSucceeded');
  expect(due('ProbeSucceeded', 0, TYPO)).toEqual(['Warning InvalidProbe']);
  expect(due('ProbeSucceeded', 1, TYPO)).toEqual([]);
  expect(due('ProbeSucceeded', HALF_HOUR, TYPO)).toEqual(['Warning InvalidProbe']);
  expect(due('ProbeSucceeded', HALF_HOUR + 1, { ...TYPO, message: 'another' })).toEqual(['Warning InvalidProbe']);
});

it('warns once of a typo that the condition shows, and not again when it is fixed or the agent restarts', () => {
  const due = announcing(undefined, TYPO.message);
  expect(due('InvalidProbe', 0, TYPO)).toEqual(['Warning InvalidProbe']);
  expect(due('InvalidProbe', 1)).toEqual([]);
  expect(announcing('InvalidProbe', TYPO.message)('InvalidProbe', 0, TYPO)).toEqual([]);
});

it('does not warn that the containers of an ending pod stop', () => {
  const due = announcing('ProbeSucceeded');
  expect(due('ContainerNotRunning', 0, undefined, true)).toEqual(['Normal ContainerNotRunning']);
  expect(due('ContainerNotRunning', HALF_HOUR, undefined, true)).toEqual([]);
});
