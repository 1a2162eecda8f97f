import { createHash } from 'node:crypto';
import {
  cpSync,
  createReadStream,
  mkdirSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { run } from '../../run.js';
import { cachedFolder, digest } from '../tools/cache.js';
import { locate, type Program } from '../tools/index.js';

export interface ImageContents {
  /** By path in the image. Each brings the shared libraries that it needs. */
  programs?: Record<string, Program>;
  /** Text by path in the image. */
  files?: Record<string, string>;
  /** Link targets by path in the image. */
  links?: Record<string, string>;
  /** Whether to add busybox, with its commands in /bin. */
  busybox?: boolean;
  command?: string[];
  env?: string[];
}

/** Builds a one-layer image, or finds it in the cache, and returns the path of its docker-archive. */
export async function imageArchive(name: string, contents: ImageContents): Promise<string> {
  const programs = { ...contents.programs, ...(contents.busybox && { '/bin/busybox': await locate('busybox') }) };
  const versions = Object.values(programs).map(({ binary }) => `${binary} ${statSync(binary).mtimeMs}`);
  const folder = await cachedFolder(`images/${digest(name, JSON.stringify(contents), ...versions)}`, async (folder) => {
    const root = join(folder, 'root');
    const place = (path: string) => {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      return join(root, path);
    };
    mkdirSync(place('/tmp'));
    for (const [path, program] of Object.entries(programs)) {
      const copies = { [path]: program.binary, ...(await sharedLibraries(program)) };
      for (const [to, from] of Object.entries(copies)) cpSync(realpathSync(from), place(to));
    }
    for (const [path, text] of Object.entries(contents.files ?? {})) writeFileSync(place(path), text, { mode: 0o755 });
    for (const [path, target] of Object.entries(contents.links ?? {})) symlinkSync(target, place(path));
    if (contents.busybox) {
      const { stdout } = await run([(await locate('busybox')).binary, '--list']);
      for (const applet of stdout.trim().split('\n')) {
        if (!(`/bin/${applet}` in programs)) symlinkSync('busybox', place(`/bin/${applet}`));
      }
    }
    await run(['chmod', '-R', 'a+rX', root]);
    await run(['chmod', '1777', join(root, 'tmp')]);
    await pack(folder, name, { Cmd: contents.command, Env: contents.env ?? ['PATH=/usr/local/bin:/usr/bin:/bin'] });
  });
  return join(folder, 'image.tar');
}

/** Host paths by path in the image. Libraries go to /usr/lib, where glibc looks with no configuration. */
async function sharedLibraries({ binary, libraryPath }: Program): Promise<Record<string, string>> {
  const env = { LD_LIBRARY_PATH: libraryPath.join(':') };
  // ldd fails on a static binary, which needs nothing.
  const { stdout } = await run(['ldd', realpathSync(binary)], { env, allowFailure: true });
  const libraries: Record<string, string> = {};
  for (const [, name, path] of stdout.matchAll(/^\s*(?:(\S+) => )?(\/.*) \(0x/gm)) {
    const wanted = name ?? path!;
    libraries[wanted.startsWith('/') ? wanted : `/usr/lib/${basename(wanted)}`] = path!;
  }
  return libraries;
}

/** Turns `folder`/root into `folder`/image.tar. */
async function pack(folder: string, name: string, config: object): Promise<void> {
  await run(['tar', '--owner=0', '--group=0', '-cf', 'layer.tar', '-C', 'root', '.'], { cwd: folder });
  const hash = createHash('sha256');
  await pipeline(createReadStream(join(folder, 'layer.tar')), hash);
  const rootfs = { type: 'layers', diff_ids: [`sha256:${hash.digest('hex')}`] };
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const history = [{ created: new Date(0), created_by: name }];
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ architecture, os: 'linux', config, rootfs, history }));
  const manifest = [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }];
  writeFileSync(join(folder, 'manifest.json'), JSON.stringify(manifest));
  await run(['tar', '-cf', 'image.tar', 'manifest.json', 'config.json', 'layer.tar'], { cwd: folder });
  for (const part of ['root', 'layer.tar']) rmSync(join(folder, part), { recursive: true });
}
