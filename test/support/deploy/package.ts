import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { REPO, run } from '../run.js';

/** `npm test` passes its own settings on, the checkout's prefix among them. */
export const NOT_INHERITED = { npm_config_local_prefix: undefined, npm_config_prefix: undefined };

export const npm = (cwd: string, ...args: string[]) =>
  run(['npm', ...args, '--prefer-offline', '--no-audit', '--no-fund'], { cwd, env: NOT_INHERITED });

/** Packs the build that is in dist/, and installs it beneath `prefix`. Returns the folder of its commands. */
export async function installGlobally(prefix: string): Promise<string> {
  const copy = join(prefix, 'copy');
  const manifest = JSON.parse(readFileSync(join(REPO, 'package.json'), 'utf8')) as { files: string[] };
  for (const top of manifest.files.map((pattern) => pattern.split('/')[0]!)) {
    cpSync(join(REPO, top), join(copy, top), { recursive: true });
  }
  // With its scripts, `npm pack` would build again.
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  const tarball = (await npm(copy, 'pack', '--silent')).stdout.trim();
  await npm(copy, 'install', '--global', `--prefix=${prefix}`, '--ignore-scripts', `./${tarball}`);
  return join(prefix, 'bin');
}
