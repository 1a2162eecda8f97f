import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { Growth } from '../../../src/supervision/growth.js';
import { NoteFiles, takeEnding } from '../../../src/supervision/note-files.js';

const MIB = 2 ** 20;
const pod = (name: string) => ({ namespace: 'shop', name, uid: `uid-of-${name}` });

function started() {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-notes-'));
  const notes = new NoteFiles(folder);
  onTestFinished(() => {
    notes.close();
    rmSync(folder, { recursive: true });
  });
  notes.beat(undefined);
  return { folder, notes };
}

it('name the pod through its promises, with how the supervisor ended the agent', async () => {
  const { folder, notes } = started();
  notes.handling(pod('with-a-longer-name'));
  notes.handling(pod('web'));
  for (let step = 0; step < 20; step++) await Promise.resolve();
  writeFileSync(join(folder, 'ending'), 'freeze 4096\n');
  expect(takeEnding(folder)).toMatchObject({ cause: 'freeze', burstBytes: 4096, handling: pod('web') });
  expect(takeEnding(folder)).toBeUndefined();
});

it('name no pod once the event loop has moved on', async () => {
  const { folder, notes } = started();
  notes.edited(pod('new'));
  notes.handling(pod('web'));
  await nextTurn();
  const ending = { cause: 'killed', handling: undefined, lastHandled: pod('web'), lastEdited: pod('new') };
  expect(takeEnding(folder)).toMatchObject(ending);
});

it("name a pod that works alone, also after another's turn", async () => {
  const { folder, notes } = started();
  const work = async () => {
    notes.handling(pod('other'));
    await nextTurn();
    return takeEnding(folder)!.handling;
  };
  const [named] = await Promise.all([notes.alone(pod('first'), work), notes.alone(pod('second'), nextTurn)]);
  expect(named).toEqual(pod('first'));
});

it('tell of no ending after a stop in good order', () => {
  const { folder } = started();
  new NoteFiles(folder).close();
  expect(takeEnding(folder)).toBeUndefined();
});

it("growth is the pod's in whose work it comes, less what is freed there, once the agent is large", () => {
  let bytes = 50 * MIB;
  const growth = new Growth(() => bytes);
  const work = (name: string | undefined, mib: number) => {
    bytes += mib * MIB;
    growth.charge(name === undefined ? undefined : pod(name));
  };
  work('early', 60);
  growth.onBeat();
  work(undefined, 50);
  work('busy', 30);
  work('leaky', 20);
  work('busy', -29);
  growth.onBeat();
  expect([growth.most!.pod.name, Math.round(growth.most!.bytes / MIB)]).toEqual(['leaky', 20]);
});
