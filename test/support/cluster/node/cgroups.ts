import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

export const CGROUP_V2 = existsSync('/sys/fs/cgroup/cgroup.controllers');

/** The folder that counts the CPU time of `path`, which is a service's name or a path such as `kubepods`. */
export function accountingCgroup(state: string, path: string): string {
  return join('/sys/fs/cgroup', CGROUP_V2 ? '' : 'cpuacct', basename(state), path);
}

/** CPU time of all processes that ever ran in a cgroup or below it. */
export function cgroupCpuSeconds(folder: string): number {
  if (!CGROUP_V2) return Number(readFileSync(join(folder, 'cpuacct.usage'), 'utf8')) / 1e9;
  return Number(/usage_usec (\d+)/.exec(readFileSync(join(folder, 'cpu.stat'), 'utf8'))![1]) / 1e6;
}
