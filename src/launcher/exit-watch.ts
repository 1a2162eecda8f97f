import { once } from 'node:events';
import { addAbortSignal } from 'node:stream';
import { hasEnded, type Task } from '../proc/process.js';
import type { ContainerProcess, Scanner } from '../proc/scanner.js';
import { backoffMs } from '../util/backoff.js';
import { type Clock, sleep } from '../util/clock.js';
import { type LauncherAddress, LauncherError, sendOrder } from './orders.js';

/** The launcher has room for 1,024 watches, so this many for each of 110 pods. */
const MAX_CONTAINERS = 8;
const MAX_RETRY_MS = 5000;
/** Linux before 5.3, or a seccomp profile that does not know the call. */
const NO_PIDFD = new Set(['ENOSYS', 'EPERM']);

export interface ExitWatchOptions {
  readonly podUid: string;
  readonly scanner: Scanner;
  readonly launcher: LauncherAddress;
  readonly clock: Clock;
  readonly onExit: (containerId: string) => void;
}

/**
 * Tells the moment at which one of a pod's containers exits, about a second before kubelet does. It only ever saves
 * time, so whatever keeps it from knowing is left to kubelet's report.
 */
export class ExitWatch {
  readonly #options: ExitWatchOptions;
  readonly #watches = new Map<string, AbortController>();

  constructor(options: ExitWatchOptions) {
    this.#options = options;
  }

  /** With `hostPID`, a process 1 is of a namespace that the container made, and shows nothing. */
  update(containerIds: readonly string[], hostPID: boolean): void {
    const wanted = containerIds.slice(0, MAX_CONTAINERS);
    for (const [id, watch] of this.#watches) {
      if (wanted.includes(id)) continue;
      watch.abort();
      this.#watches.delete(id);
    }
    for (const id of wanted.filter((each) => !this.#watches.has(each))) {
      const watch = new AbortController();
      this.#watches.set(id, watch);
      this.#follow(id, hostPID, watch.signal).catch(() => undefined);
    }
  }

  async #follow(containerId: string, hostPID: boolean, signal: AbortSignal): Promise<void> {
    const { podUid, scanner, onExit } = this.#options;
    let first: ContainerProcess | undefined = await scanner.firstProcessOf({ podUid, containerId });
    if (!first) return;
    while (first) {
      await this.#waitForEnd(first, signal);
      // In a shared PID namespace the first process is a guess, so the container has exited only once all have.
      first = first.isInit && !hostPID ? undefined : await scanner.firstProcessOf({ podUid, containerId });
    }
    if (!signal.aborted) onExit(containerId);
  }

  /**
   * The launcher only says when to look. /proc decides, so a launcher that dies is never taken for an exit. Its pidfd
   * fires only when the last thread has ended, so an exec, or the end of the main thread, is no exit either.
   */
  async #waitForEnd(process: Task, signal: AbortSignal): Promise<void> {
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      await this.#waitForLauncher(process, signal).catch((error: unknown) => {
        if (error instanceof LauncherError && NO_PIDFD.has(error.code ?? '')) throw error;
      });
      if (await hasEnded(process)) return;
      await sleep(this.#options.clock, backoffMs(failures, MAX_RETRY_MS), signal);
    }
  }

  async #waitForLauncher(process: Task, signal: AbortSignal): Promise<void> {
    const socket = addAbortSignal(signal, await sendOrder(this.#options.launcher, `watch ${process.pid}`));
    try {
      // By the time that the launcher took the order, the PID may have passed to another process.
      if (!(await hasEnded(process)) && !socket.destroyed) await once(socket.resume(), 'close');
    } finally {
      socket.destroy();
    }
  }
}
