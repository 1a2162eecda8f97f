import { expect, it } from 'vitest';
import { ProbeMemory } from '../../../src/agent/probe-memory.js';
import { SecretProber } from '../../../src/agent/secret-prober.js';
import { MemoryLedger } from '../../../src/agent/shares/memory-ledger.js';
import { PodCache } from '../../../src/agent/shares/pod-cache.js';
import { FileTimeout } from '../../../src/launcher/pod-files.js';
import { Misconfigured } from '../../../src/net/failure.js';
import { contextOfItsOwn } from '../../../src/probes/context.js';
import { FakeClock } from '../../support/fake-clock.js';
import { dial } from '../../support/probes/loopback.js';
import { overSockets } from '../../support/probes/over-sockets.js';

const endpoint = { address: '127.0.0.1', port: 1 };

async function passingWith(password: string, maxKeptBytes = 256 * 1024) {
  const clock = new FakeClock();
  const world = { file: password as string | Error, server: password as string | undefined, reads: 0 };
  const prober = new SecretProber({
    paths: ['password'],
    memory: new ProbeMemory(new PodCache(new MemoryLedger(maxKeptBytes))),
    read: () => {
      world.reads++;
      return world.file instanceof Error ? Promise.reject(world.file) : Promise.resolve(Buffer.from(world.file));
    },
    prepare: ({ secrets }) =>
      Promise.resolve(() => {
        const kind = world.server === undefined ? 'refused' : 'bad-answer';
        const ok = String(secrets.get('password')) === world.server;
        return Promise.resolve(ok ? { ok, endpoint, detail: '' } : { ok, endpoint, kind, detail: '' });
      }),
  });
  const attemptAfter = async (ms: number) => {
    await clock.advance(ms);
    return prober.run(contextOfItsOwn(overSockets(dial, clock), 1000, clock));
  };
  expect((await attemptAfter(0)).ok).toBe(true);
  return { world, attemptAfter };
}

it('reads a steady file every 10 s, also while the server is down', async () => {
  const { world, attemptAfter } = await passingWith('a');
  for (let second = 1; second <= 30; second++) {
    world.server = second > 15 ? undefined : 'a';
    await attemptAfter(1000);
  }
  expect(world.reads).toBe(4);
});

it('tries a rotated file before a failure counts', async () => {
  const { world, attemptAfter } = await passingWith('a');
  world.file = world.server = 'b';
  expect((await attemptAfter(1)).ok).toBe(true);
  world.server = 'c';
  expect((await attemptAfter(1)).ok).toBe(false);
});

it('goes on with the old secret while the server does, and warns after two minutes', async () => {
  const { world, attemptAfter } = await passingWith('a');
  world.file = 'b';
  await attemptAfter(10_000);
  expect(await attemptAfter(119_999)).toEqual({ ok: true, endpoint, detail: '' });
  expect((await attemptAfter(1)).warning).toContain('/run/nsprobe/password held before');
  world.server = 'b';
  expect(await attemptAfter(1)).toEqual({ ok: true, endpoint, detail: '' });
});

it('gives no verdict once the file has gone', async () => {
  const { world, attemptAfter } = await passingWith('a');
  world.file = new Misconfigured('gone');
  await attemptAfter(10_000);
  await expect(attemptAfter(1)).rejects.toThrow('gone');
});

it('probes on while the file system hangs, where a refusal of the secret counts, in doubt', async () => {
  const { world, attemptAfter } = await passingWith('a');
  world.file = new FileTimeout('password');
  await attemptAfter(10_000);
  expect((await attemptAfter(1)).ok).toBe(true);
  world.server = 'b';
  expect(await attemptAfter(1)).toMatchObject({ ok: false, isInDoubt: true });
});

it('doubts a failure after the rotation of a secret that it had no room to remember, and no other', async () => {
  const { world, attemptAfter } = await passingWith('long', 3);
  world.file = 'longer';
  expect(await attemptAfter(1)).toMatchObject({ ok: false, isInDoubt: true });
  [world.file, world.server] = ['long', 'other'];
  expect(await attemptAfter(1)).toEqual({ ok: false, endpoint, kind: 'bad-answer', detail: '' });
});
