import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** Fetched programs and built images. It is safe to delete when no cluster runs. */
export const CACHE = resolve(
  process.env.NSPROBE_TEST_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'nsprobe'),
);

/** Runs `work` while no other process holds the lock of that name. The kernel frees the lock if this one dies. */
export async function withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
  mkdirSync(join(CACHE, 'locks'), { recursive: true });
  const holder = spawn('flock', [join(CACHE, 'locks', name.replaceAll('/', '-')), 'sh', '-c', 'echo; read _']);
  try {
    await new Promise((locked, reject) => {
      holder.stdout.once('data', locked);
      holder.on('error', () => reject(new Error('flock is missing: install util-linux')));
      holder.on('exit', () => reject(new Error(`cannot take a lock in ${CACHE}`)));
    });
    return await work();
  } finally {
    holder.stdin.destroy();
  }
}

const marker = (name: string) => join(CACHE, name, '.complete');

export const isCached = (name: string) => existsSync(marker(name));

/** A folder in the cache that `fill` has filled exactly once, however many processes ask and whenever one dies. */
export async function cachedFolder(name: string, fill: (folder: string) => unknown): Promise<string> {
  const folder = join(CACHE, name);
  if (isCached(name)) return folder;
  return withLock(name, async () => {
    if (isCached(name)) return folder;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    await fill(folder);
    writeFileSync(marker(name), '');
    return folder;
  });
}

export function digest(...parts: (string | Buffer)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest('hex').slice(0, 16);
}
