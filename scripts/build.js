// Bundles the TypeScript into dist/ and compiles the helper beside it. The result needs no node_modules.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { lazyHttp } from './bundle-plugins.js';

/** An ES module lacks these, and a CommonJS dependency may first use one deep inside a command. */
const COMMON_JS_NAMES =
  "import{createRequire as __require}from'node:module';" +
  'const require=__require(import.meta.url),__filename=import.meta.filename,__dirname=import.meta.dirname;';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
mkdirSync('dist', { recursive: true });

const { metafile } = await build({
  entryPoints: ['src/cli/main.ts'],
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  minify: true,
  sourcemap: true,
  sourcesContent: false,
  metafile: true,
  plugins: [lazyHttp],
  banner: { js: COMMON_JS_NAMES },
});
for (const file of readdirSync('dist')) {
  if (/\.js(\.map)?$/.test(file) && !(`dist/${file}` in metafile.outputs)) rmSync(`dist/${file}`);
}

await import('./notices.js');

if (process.platform === 'linux') {
  const helper = `dist/nsprobe-helper-linux-${process.arch}`;
  if (spawnSync('sh', ['native/build.sh', helper], { stdio: 'inherit' }).status !== 0) {
    console.error('The helper did not build. It needs a C compiler and a static C library (Debian: gcc libc6-dev).');
    if (!process.argv.includes('--helper-optional')) process.exit(1);
  }
} else {
  console.warn('The helper runs on Linux only and was not built: agent, probe and doctor will not work here.');
}
