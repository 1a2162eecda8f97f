import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fetchApt } from '../support/cluster/tools/fetch.js';

export interface Kernel {
  version: string;
  image: string;
  /** The folder that holds its modules. */
  modules: string;
}

export interface Emulator {
  command: string[];
  env: Record<string, string>;
}

/** What a package needs is unpacked beside it only if this machine lacks it, so a file may be in either place. */
const placesOf = (root: string, path: string) => [join(root, path), path].filter((place) => existsSync(place));

export async function fetchKernel(): Promise<Kernel> {
  const root = await fetchApt('linux-image-amd64');
  for (const boot of placesOf(root, '/boot')) {
    const images = readdirSync(boot).filter((name) => name.startsWith('vmlinuz-'));
    const newest = images.sort((a, b) => a.localeCompare(b, 'en', { numeric: true })).at(-1);
    if (!newest) continue;
    const version = newest.slice('vmlinuz-'.length);
    const modules = ['../lib', '../usr/lib'].map((lib) => join(boot, lib, 'modules', version)).find(existsSync);
    if (modules) return { version, image: join(boot, newest), modules };
  }
  throw new Error(`no kernel is among the files fetched into ${root}`);
}

export async function fetchEmulator(): Promise<Emulator> {
  const root = await fetchApt('qemu-system-x86');
  const firmware = ['/usr/share/qemu', '/usr/share/seabios'].flatMap((path) => placesOf(root, path));
  const libraries = join(root, 'usr/lib/x86_64-linux-gnu');
  return {
    command: [join(root, 'usr/bin/qemu-system-x86_64'), ...firmware.flatMap((folder) => ['-L', folder])],
    env: {
      LD_LIBRARY_PATH: `${libraries}:${join(root, 'lib/x86_64-linux-gnu')}`,
      QEMU_MODULE_DIR: join(libraries, 'qemu'),
    },
  };
}

/** The unpacked package, which the guest lays over its root. */
export function fetchAppArmor(): Promise<string> {
  return fetchApt('apparmor');
}
