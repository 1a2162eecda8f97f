import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run } from '../../run.js';
import { cachedFolder, digest } from '../tools/cache.js';
import { onPath } from '../tools/index.js';
import { imageArchive } from './archive.js';

/** Busybox and the test app (/bin/app). With no arguments the app only waits, so this is the sandbox image too. */
export const TEST_IMAGE = 'localhost/test-app:1';

/** The path of the test app's static binary, built from app.c. */
export async function testAppBinary(): Promise<string> {
  const source = fileURLToPath(new URL('app.c', import.meta.url));
  const folder = await cachedFolder(`app/${digest(readFileSync(source))}`, (folder) => {
    const compiler = onPath('cc') ?? onPath('gcc');
    if (!compiler) throw new Error('No C compiler is on PATH. Install one (Debian: gcc libc6-dev).');
    return run([compiler, ...'-static -Os -s -Wall -Wextra -Werror -o'.split(' '), join(folder, 'app'), source]);
  });
  return join(folder, 'app');
}

export async function testImageArchive(): Promise<string> {
  const programs = { '/bin/app': { binary: await testAppBinary(), libraryPath: [] } };
  return imageArchive(TEST_IMAGE, { programs, busybox: true, command: ['/bin/app'] });
}
