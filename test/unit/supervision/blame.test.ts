import { expect, it } from 'vitest';
import { afterEnding } from '../../../src/supervision/blame.js';
import { type Ending, NO_HISTORY } from '../../../src/supervision/types.js';
import { UNEXPLAINED_CRASH } from '../../support/agent/fixtures.js';

const [MIB, MINUTE] = [2 ** 20, 60_000];
const pod = (name: string) => ({ namespace: 'shop', name, uid: name });
const grown = (mib: number) => ({ pod: pod('grown'), bytes: mib * MIB });
const handling = pod('handled');

/** The blame for each ending in turn, when they come that far apart. */
function blamesFor(endings: Partial<Ending>[], apartMs = 1000) {
  let history = NO_HISTORY;
  return endings.map((ending, index) => {
    const after = afterEnding(history, { ...UNEXPLAINED_CRASH, ...ending }, index * apartMs);
    history = after.history;
    return after.blame;
  });
}
const namesFor = (...args: Parameters<typeof blamesFor>) => blamesFor(...args).map((blame) => blame?.pod.name);

it.for<[string, Partial<Ending>, string | undefined]>([
  ['a freeze', { cause: 'freeze', handling, grown: grown(200) }, 'handled'],
  ['a crash', { handling, grown: grown(20) }, 'handled'],
  ['a crash of a full heap', { handling, grown: grown(200) }, 'grown'],
  ['a burst of memory', { cause: 'memory', handling, grown: grown(20), burstBytes: 100 * MIB }, 'handled'],
  ['a leak', { cause: 'memory', handling, grown: grown(100), burstBytes: 20 * MIB }, 'grown'],
  ["a leak outside any pod's work", { cause: 'memory', handling, grown: grown(2), burstBytes: MIB }, undefined],
  ['a SIGSTOP', { cause: 'stopped', handling }, undefined],
  ['a SIGKILL', { cause: 'killed', handling }, undefined],
])('blames the right pod, or none, for %s', ([, ending, blamed]) => {
  expect(namesFor([ending])).toEqual([blamed]);
});

it('blames a kill only on a pod that the last kill pointed at too, and never on a guess', () => {
  const kill = (name?: string) => ({ cause: 'killed', handling: name ? pod(name) : undefined, lastEdited: pod('new') });
  const names = namesFor([kill(), kill(), kill(), kill('a'), kill('b'), kill('b')] as Partial<Ending>[]);
  expect(names).toEqual([undefined, undefined, undefined, undefined, undefined, 'b']);
});

it('guesses from the third unexplained ending in ten minutes, and another pod each time', () => {
  const endings = ['a', 'b', 'c', 'd', 'e'].map((name) => ({ lastEdited: pod('new'), lastHandled: pod(name) }));
  expect(namesFor(endings)).toEqual([undefined, undefined, 'new', 'd', 'e']);
  expect(blamesFor(endings)[2]!.isGuess).toBe(true);
  expect(namesFor(endings, 5 * MINUTE)).toEqual(endings.map(() => undefined));
});

it('doubles the time up to a day, and ignores a pod that ends an agent while it is suspended', () => {
  const endings = Array.from({ length: 11 }, () => ({ handling }));
  const blames = blamesFor(endings, 24 * 60 * MINUTE).map((blame) => blame!);
  expect(blames.map(({ at, until }) => (until - at) / MINUTE)).toEqual([
    5, 10, 20, 40, 80, 160, 320, 640, 1280, 1440, 1440,
  ]);
  expect(blames.some(({ isIgnored }) => isIgnored)).toBe(false);
  expect(blamesFor(endings.slice(0, 2)).map((blame) => blame!.isIgnored)).toEqual([false, true]);
});
