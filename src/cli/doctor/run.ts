import type { ClusterOptions } from '../../kube/config/types.js';
import type { LauncherAddress } from '../../launcher/orders.js';
import { Cri } from '../../runtime/cri.js';
import type { Runtime } from '../../runtime/runtime.js';
import { checkLauncher, preflight } from '../../transport/preflight.js';
import { EXIT } from '../shared/exit.js';
import { type LauncherFlags, launcherFor, runtimeThrough } from '../shared/launcher.js';
import { stateFolder } from '../shared/options.js';
import { type Column, formatJson, formatTable } from '../shared/print.js';
import { examineApi } from './api.js';
import { type Finding, findingOf } from './finding.js';
import { examineCri, examinePods, examineRelay } from './pods.js';
import { examineSupervisor } from './supervisor.js';

export interface DoctorFlags extends ClusterOptions, LauncherFlags {
  readonly nodeName?: string;
  readonly liveness?: boolean;
  readonly sandboxes?: boolean;
  readonly unsupportedRuntimeClasses: readonly string[];
  readonly cgroupRoot: string;
  readonly output: 'text' | 'json';
}

const COLUMNS: readonly Column<Finding>[] = [
  ['CHECK', ({ name }) => name],
  ['STATUS', ({ status }) => status],
  ['MESSAGE', ({ message }) => message],
];

/** Gives the exit code. A check that depends on one that failed is skipped, so that each fault is named once. */
export async function runDoctor(flags: DoctorFlags): Promise<number> {
  const launcher = launcherFor(flags);
  const local = await preflight(Boolean(flags.launcherSocket));
  if (flags.launcherSocket) local.push(await checkLauncher(launcher));
  const runtime = runtimeFor(flags, launcher);
  const { findings, pods } = await examineApi(flags, runtime !== undefined);
  const canEnter = local.every(({ ok }) => ok);
  const checks = [
    ...local.map(findingOf),
    ...findings,
    ...(await examinePods(launcher, canEnter ? pods : undefined, flags)),
    await examineCri(runtime, pods ?? []),
    ...(flags.sandboxes ? [await examineRelay(launcher, pods ?? [])] : []),
    await examineSupervisor(stateFolder(), pods),
  ];
  const ok = checks.every(({ status }) => status !== 'failed');
  process.stdout.write(`${flags.output === 'json' ? formatJson({ ok, checks }) : formatTable(COLUMNS, checks)}\n`);
  return ok ? EXIT.ok : EXIT.unhealthy;
}

function runtimeFor(
  { launcherSocket, criSocket, liveness }: DoctorFlags,
  launcher: LauncherAddress,
): Runtime | undefined {
  if (launcherSocket) return criSocket || liveness ? runtimeThrough(launcher) : undefined;
  return criSocket ? new Cri(criSocket) : undefined;
}
