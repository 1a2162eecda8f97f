import { release } from 'node:os';
import { run } from '../support/run.js';

/** Why this machine cannot run a pod with `hostUsers: false`, if it cannot. */
export async function userNamespaceProblem(): Promise<string | undefined> {
  if (release().localeCompare('6.3', 'en', { numeric: true }) < 0) {
    return `Linux 6.3 is needed for ID-mapped mounts of tmpfs, and this is ${release()}`;
  }
  const { code, stderr } = await run(['unshare', '--user', 'true'], { allowFailure: true });
  return code === 0 ? undefined : `user namespaces cannot be made here (${stderr.trim()})`;
}
