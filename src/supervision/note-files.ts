// The notes are written in place, each with one system call, since the agent may be killed between any two.
import { closeSync, constants, existsSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { PodRef } from '../conditions/types.js';
import { Semaphore } from '../util/semaphore.js';
import { Growth } from './growth.js';
import { type Ending, type Notes, RESTART_CAUSES } from './types.js';

/** `beat` is read by native/supervisor/health.c. Each other is a line of a number, and a pod's UID, namespace and name. In `handling`, 0 means "no longer". */
type NoteName = 'beat' | 'handling' | 'edited' | 'grown';
/** A rejection that nobody handles is reported just after the work that made it has ended. */
const REJECTION_DELAY_MS = 5;

export class NoteFiles implements Notes {
  readonly #folder: string;
  readonly #files = new Map<NoteName, number>();
  readonly #growth = new Growth(() => process.memoryUsage.rss());
  readonly #oneAtATime = new Semaphore(1);
  readonly #handlingLines = new WeakMap<PodRef, string>();
  #beats = 0;
  #pod: PodRef | undefined;
  /** Whose work it is when it is no other pod's. */
  #alone: PodRef | undefined;
  #isEndPlanned = false;
  #leftAt = -Infinity;
  #isClosed = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  beat(problem: string | undefined): void {
    // That this note exists tells the next agent that this one did not stop in good order.
    if (this.#beats === 0) this.#write('handling', '0');
    this.#write('beat', `${++this.#beats} ${problem ?? 'ready'}\n`);
    this.#growth.onBeat();
    this.#noteGrowth();
  }

  handling(pod: PodRef): void {
    this.#switchTo(pod);
    if (this.#isEndPlanned) return;
    this.#isEndPlanned = true;
    queueMicrotask(this.#planEnd);
  }

  alone<T>(pod: PodRef, work: () => Promise<T>): Promise<T> {
    return this.#oneAtATime.run(async () => {
      await nextTurn();
      this.#alone = pod;
      this.#switchTo(pod);
      return work().finally(() => {
        this.#alone = undefined;
        this.handling(pod);
      });
    });
  }

  edited(pod: PodRef): void {
    this.#write('edited', lineOf(1, pod));
  }

  /** Call it first thing when an error is about to end the agent. */
  onFatalError(): void {
    if (performance.now() - this.#leftAt < REJECTION_DELAY_MS) this.#write('handling', '1');
    this.#isClosed = true;
  }

  /** The agent is stopping in good order. */
  close(): void {
    this.#isClosed = true;
    for (const file of this.#files.values()) closeSync(file);
    rmSync(join(this.#folder, 'handling'), { force: true });
  }

  /** A tick that is queued from a microtask runs after every other microtask. */
  readonly #planEnd = (): void => process.nextTick(this.#end);

  readonly #end = (): void => {
    this.#isEndPlanned = false;
    this.#leftAt = performance.now();
    this.#switchTo(this.#alone);
  };

  #switchTo(pod: PodRef | undefined): void {
    if (pod?.uid === this.#pod?.uid) return;
    if (this.#growth.charge(this.#pod)) this.#noteGrowth();
    this.#pod = pod;
    this.#write('handling', pod ? this.#handlingLineOf(pod) : '0');
  }

  #handlingLineOf(pod: PodRef): string {
    const line = this.#handlingLines.get(pod) ?? lineOf(1, pod);
    this.#handlingLines.set(pod, line);
    return line;
  }

  #noteGrowth(): void {
    const { most } = this.#growth;
    this.#write('grown', most ? lineOf(Math.round(most.bytes), most.pod) : '0\n');
  }

  #write(name: NoteName, text: string): void {
    if (this.#isClosed) return;
    if (this.#files.size === 0) this.#open();
    writeSync(this.#files.get(name) ?? -1, text, 0);
  }

  /** All at once, since there may be no descriptor left later. */
  #open(): void {
    for (const name of ['beat', 'handling', 'edited', 'grown'] as const) {
      this.#files.set(name, openSync(join(this.#folder, name), constants.O_WRONLY | constants.O_CREAT, 0o600));
    }
  }
}

function lineOf(number: number, { uid, namespace, name }: PodRef): string {
  return `${number} ${uid} ${namespace} ${name}\n`;
}

/** How the last agent ended, unless it stopped in good order or there was none. It can be taken only once. */
export function takeEnding(folder: string): Ending | undefined {
  const wordsIn = (name: string): string[] => {
    const path = join(folder, name);
    return existsSync(path) ? (readFileSync(path, 'utf8').split('\n')[0] ?? '').split(' ') : [];
  };
  const read = (note: NoteName): { pod: PodRef; number: number } | undefined => {
    const [number, uid, namespace, name] = wordsIn(note);
    return uid && namespace && name ? { pod: { uid, namespace, name }, number: Number(number) } : undefined;
  };
  const hasEnded = existsSync(join(folder, 'handling'));
  const [[cause, burstBytes], handling, grown] = [wordsIn('ending'), read('handling'), read('grown')];
  for (const name of ['ending', 'handling', 'grown']) rmSync(join(folder, name), { force: true });
  if (!hasEnded) return undefined;
  return {
    // Where the whole container was killed, the supervisor has written nothing.
    cause: [...RESTART_CAUSES, 'stopped' as const].find((each) => each === cause) ?? 'killed',
    burstBytes: Number(burstBytes ?? 0),
    handling: handling?.number === 1 ? handling.pod : undefined,
    lastHandled: handling?.pod,
    lastEdited: read('edited')?.pod,
    grown: grown && { pod: grown.pod, bytes: grown.number },
  };
}
