import { type LauncherAddress, LauncherError, sendOrder } from '../../launcher/orders.js';
import { OwnLauncher } from '../../launcher/own-launcher.js';
import { RemoteRuntime } from '../../runtime/remote-runtime.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { NamespaceGlobs } from '../../spec/namespaces.js';
import { systemClock } from '../../util/clock.js';

export interface LauncherFlags {
  readonly launcherSocket?: string;
  readonly criSocket?: string;
  readonly namespaces?: NamespaceGlobs;
}

/** The launcher that the flags name, or else a child of this process. */
export function launcherFor({ launcherSocket, criSocket, namespaces = [] }: LauncherFlags): LauncherAddress {
  if (launcherSocket) return { socketPath: () => Promise.resolve(launcherSocket) };
  if (!criSocket) return new OwnLauncher();
  const stopper = ['stopper', `--namespaces=${namespaces.join()}`, '--', criSocket];
  return new OwnLauncher([process.execPath, process.argv[1] ?? '', ...stopper]);
}

export function runtimeThrough(launcher: LauncherAddress): Runtime {
  const explain = (error: unknown): never => {
    const hasNoStopper = error instanceof LauncherError && error.code === 'ENOSYS';
    throw hasNoStopper ? new Error('the launcher was given no CRI socket') : error;
  };
  return new RemoteRuntime(() => sendOrder(launcher, 'stopper').catch(explain), systemClock);
}
