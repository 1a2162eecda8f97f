import { expect, it } from 'vitest';
import { commonRoutes } from '../../../src/server/common-routes.js';
import { sleep } from '../../../src/util/clock.js';
import { FakeClock } from '../../support/fake-clock.js';

it.for([
  { renderMs: 400, starts: [0, 4400, 8800] },
  { renderMs: 1000, starts: [0, 6000, 12_000] },
])('a flood of scrapes that take $renderMs ms leaves the process most of its time', async ({ renderMs, starts }) => {
  const clock = new FakeClock();
  const began: number[] = [];
  const render = async () => {
    began.push(clock.now());
    await sleep(clock, renderMs);
    return '';
  };
  const route = new Map(commonRoutes({ contentType: 'text/plain', render }, clock)).get('/metrics')!;
  const scrape = async () => route.answer({ body: Buffer.alloc(0), began: clock.now() });
  void scrape().then(scrape).then(scrape);
  await clock.advance(20_000);
  expect(began).toEqual(starts);
});
