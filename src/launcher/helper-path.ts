import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The package's folder, as seen from the bundle in dist/. Tests of the source set NSPROBE_HELPER. */
const ROOT = new URL('../', import.meta.url);

export function helperPath(): string {
  return process.env['NSPROBE_HELPER'] || fileURLToPath(new URL(`dist/nsprobe-helper-linux-${process.arch}`, ROOT));
}

/** Why there is no helper to run, and how to get one. */
export function missingHelper(): string | undefined {
  if (process.platform !== 'linux' || !['x64', 'arm64'].includes(process.arch)) {
    return `there is no helper for ${process.platform}/${process.arch}: it runs on Linux, on amd64 and arm64`;
  }
  if (existsSync(helperPath())) return undefined;
  const command = `sh ${shellWord(fileURLToPath(new URL('native/build.sh', ROOT)))} ${shellWord(helperPath())}`;
  return `there is no helper for linux/${process.arch}. Build it with a C compiler and a static C library: ${command}`;
}

function shellWord(text: string): string {
  return /^[\w./@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
