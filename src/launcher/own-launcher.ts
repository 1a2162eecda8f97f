import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { codeOf, messageOf } from '../util/errors.js';
import { helperPath } from './helper-path.js';
import { type LauncherAddress, LauncherError, ping } from './orders.js';

/** Releases of Node.js differ in whether they pad an abstract name, so this one fills the whole address. */
const NAME_LENGTH = 108;

/** A launcher as this process's child, for when it runs as root and has no other. It is started when needed. */
export class OwnLauncher implements LauncherAddress {
  readonly #stopperCommand: readonly string[];
  #running: { child: ChildProcess; listening: Promise<string> } | undefined;

  constructor(stopperCommand: readonly string[] = []) {
    this.#stopperCommand = stopperCommand;
  }

  async socketPath(): Promise<string> {
    this.#running ??= this.#start();
    return this.#running.listening;
  }

  /** Its helpers end with it, so it gets a second chance: the silence may have been a stall of this process. */
  onSilence(): void {
    const running = this.#running;
    if (running) ping({ socketPath: () => running.listening }).catch(() => running.child.kill('SIGKILL'));
  }

  #start(): { child: ChildProcess; listening: Promise<string> } {
    const path = `@nsprobe-${randomBytes(NAME_LENGTH).toString('hex')}`.slice(0, NAME_LENGTH);
    const args = ['launcher', path, String(process.getuid?.()), ...this.#stopperCommand];
    const child = spawn(helperPath(), args, { stdio: ['ignore', 'pipe', 'inherit'], env: {} });
    const listening = new Promise<string>((resolve, reject) => {
      const onEnd = (why: string): void => {
        if (this.#running?.child === child) this.#running = undefined;
        reject(new LauncherError(`cannot start the launcher: ${why}`));
      };
      child.on('error', (error) => onEnd(codeOf(error) ?? messageOf(error)));
      child.once('exit', (code, signal) => onEnd(`it ended with ${signal ?? `status ${String(code)}`}`));
      // A child that failed to start has no PID, and may have no streams.
      if (child.pid === undefined) return;
      child.stdout.once('data', () => {
        // From here on it must not keep a command from ending. It dies with this process.
        child.stdout.destroy();
        child.unref();
        resolve(path);
      });
    });
    return { child, listening };
  }
}
