// NSPROBE_STATE_DIR lasts as long as the agent's pod, so only one version of nsprobe ever reads what is in it.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEnding } from './blame.js';
import { NoteFiles, takeEnding } from './note-files.js';
import { Suspensions } from './suspensions.js';
import { type Blame, type Ending, type History, NO_HISTORY, NO_NOTES, type Notes } from './types.js';

const HISTORY_FILE = 'history.json';

/** What an agent gets from those before it, and leaves for the next. */
export interface Supervision {
  readonly notes: Notes;
  readonly suspensions: Suspensions;
  readonly restarts: History['restarts'];
}

export const UNSUPERVISED: Supervision = {
  notes: NO_NOTES,
  suspensions: new Suspensions([], () => undefined),
  restarts: {},
};

export function readHistory(folder: string): History {
  const path = join(folder, HISTORY_FILE);
  return existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8')) as History) : NO_HISTORY;
}

/** For an agent that is starting: it blames the last one's end, and takes over the folder. */
export function takeOver(
  folder: string,
  now: number,
  onEnding: (ending: Ending, blame: Blame | undefined) => void,
): Supervision & { readonly notes: NoteFiles } {
  const ending = takeEnding(folder);
  const before = readHistory(folder);
  const { history, blame } = ending ? afterEnding(before, ending, now) : { history: before };
  const save = (): void => {
    const path = join(folder, HISTORY_FILE);
    writeFileSync(`${path}.new`, JSON.stringify(history), { mode: 0o600 });
    renameSync(`${path}.new`, path);
  };
  save();
  if (ending) onEnding(ending, blame);
  return {
    notes: new NoteFiles(folder),
    suspensions: new Suspensions(history.blames, save),
    restarts: history.restarts,
  };
}
