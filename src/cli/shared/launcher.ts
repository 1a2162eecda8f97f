import { type LauncherAddress, LauncherError, sendOrder } from '../../launcher/orders.js';
import { OwnLauncher } from '../../launcher/own-launcher.js';
import { RemoteRuntime } from '../../runtime/remote-runtime.js';
import type { Runtime } from '../../runtime/runtime.js';
import { systemClock } from '../../util/clock.js';

export interface LauncherFlags {
  readonly launcherSocket?: string;
  readonly criSocket?: string;
}

/** The launcher that the flags name, or else a child of this process. */
export function launcherFor({ launcherSocket, criSocket }: LauncherFlags): LauncherAddress {
  if (launcherSocket) return { socketPath: () => Promise.resolve(launcherSocket) };
  return new OwnLauncher(criSocket ? [process.execPath, process.argv[1] ?? '', 'stopper', '--', criSocket] : []);
}

export function runtimeThrough(launcher: LauncherAddress): Runtime {
  const explain = (error: unknown): never => {
    const hasNoStopper = error instanceof LauncherError && error.code === 'ENOSYS';
    throw hasNoStopper ? new Error('the launcher was given no CRI socket') : error;
  };
  return new RemoteRuntime(() => sendOrder(launcher, 'stopper').catch(explain), systemClock);
}
