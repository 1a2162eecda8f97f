import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { locate } from '../support/cluster/tools/index.js';
import { run } from '../support/run.js';
import type { Kernel } from './packages.js';

/** For the shared folders, the root and containerd's layers, and the pods' network. Nothing loads one later. */
const MODULES = ['virtio_pci', '9pnet_virtio', '9p', 'overlay', 'veth', 'bridge'];

/** Packs init.sh, busybox and the kernel's modules into a file in `folder`, and returns its path. */
export async function buildInitramfs(kernel: Kernel, folder: string): Promise<string> {
  const root = join(folder, 'initramfs');
  mkdirSync(join(root, 'modules'), { recursive: true });
  const { binary: busybox } = await locate('busybox');
  copyFileSync(busybox, join(root, 'busybox'));
  writeFileSync(join(root, 'init'), readFileSync(new URL('init.sh', import.meta.url)), { mode: 0o755 });
  for (const [index, file] of inLoadingOrder(kernel).entries()) {
    copyFileSync(file, join(root, 'modules', `${String(index).padStart(2, '0')}-${basename(file)}`));
  }
  const archive = `${root}.cpio`;
  const input = readdirSync(root, { recursive: true }).join('\n');
  await run([busybox, 'cpio', '-o', '-H', 'newc', '-F', archive], { cwd: root, input });
  rmSync(root, { recursive: true });
  return archive;
}

/** The package has no modules.dep, which is made when it is installed, but each module names those that it needs. */
function inLoadingOrder({ modules, version }: Kernel): string[] {
  const files = readdirSync(modules, { recursive: true, encoding: 'utf8' });
  const ordered = new Set<string>();
  const add = (name: string) => {
    const file = files.find((file) => basename(file) === `${name}.ko`);
    if (!file) throw new Error(`Linux ${version} has no ${name}.ko; the VM is made for Debian 12's kernel`);
    const path = join(modules, file);
    const needed = /\0depends=([^\0]+)/.exec(readFileSync(path, 'latin1'))?.[1]?.split(',') ?? [];
    needed.forEach(add);
    ordered.add(path);
  };
  MODULES.forEach(add);
  return [...ordered];
}
