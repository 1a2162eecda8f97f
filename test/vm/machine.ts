import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { buildInitramfs } from './initramfs.js';
import type { Emulator, Kernel } from './packages.js';

/** Where init.sh mounts the one folder of the host's that the guest can write to. */
export const GUEST_OUTBOX = '/run/outbox';

const KERNEL_ARGUMENTS = [
  'console=ttyS0 quiet loglevel=3 panic=-1',
  'cgroup_no_v1=all apparmor=1',
  // Under emulation the mitigations cost much, and so does every clock but the TSC, which the kernel would distrust.
  'mitigations=off tsc=reliable',
];

/** Boots the kernel on this machine's files, runs a shell script there as root, and returns the script's status. */
export async function runInMachine(
  emulator: Emulator,
  kernel: Kernel,
  outbox: string,
  script: string,
): Promise<number> {
  writeFileSync(join(outbox, 'job.sh'), script);
  const initramfs = await buildInitramfs(kernel, outbox);
  const share = (tag: string, path: string) =>
    `local,mount_tag=${tag},path=${path.replaceAll(',', ',,')},multidevs=remap`;
  const options = [
    ...['-nodefaults', '-no-user-config', '-no-reboot', '-nic', 'none', '-display', 'none', '-serial', 'stdio'],
    ...['-accel', 'tcg,thread=multi', '-cpu', 'Westmere,+rdrand', '-m', '6G'],
    ...['-smp', String(Math.min(availableParallelism(), 4))],
    ...['-kernel', kernel.image, '-initrd', initramfs, '-append', KERNEL_ARGUMENTS.join(' ')],
    ...['-virtfs', `${share('host', '/')},security_model=none,readonly=on`],
    // Mapped, so that the guest's owners, modes and device files mean nothing on the host.
    ...['-virtfs', `${share('outbox', outbox)},security_model=mapped-file`],
  ];
  // The guest ends with this process, however that ends.
  const qemu = spawn('setpriv', ['--pdeathsig', 'KILL', ...emulator.command, ...options], {
    env: { PATH: process.env.PATH, ...emulator.env },
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  await once(qemu, 'exit');
  rmSync(initramfs);
  const status = join(outbox, 'status');
  const written = existsSync(status) ? readFileSync(status, 'utf8') : '';
  if (!/^\d+\n$/.test(written)) throw new Error('the VM ended before its job did');
  return Number(written);
}
