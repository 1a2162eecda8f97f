// Builds dist/ for `npm ci`, `npm pack` and an install from a git URL, or by hand where npm ran no scripts.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const inNpmsClone = /[\\/]_cacache[\\/]tmp[\\/]git-clone/.test(process.cwd());
const isSet = (setting) => process.env[`npm_config_${setting}`] === 'true';
const bundledAt = () => statSync('dist/main.js', { throwIfNoEntry: false })?.mtimeMs;
const succeeds = (command, ...args) => spawnSync(command, args, { stdio: ['ignore', 2, 2] }).status === 0;

function fail(message) {
  console.error(`nsprobe: ${message}`);
  process.exit(1);
}

if (inNpmsClone && isSet('global') && !isSet('install_links')) {
  fail('npm would install a link to a temporary clone, and then delete the clone. Add --install-links to the command.');
}

// npm prepares its clone twice.
if (inNpmsClone && bundledAt()) process.exit(0);

if (!existsSync('node_modules/esbuild')) {
  // npm never packs the lock, so only a clone has it.
  const verb = existsSync('package-lock.json') ? 'ci' : 'install';
  // The settings of an npm that runs this script are inherited, and must not send the tools elsewhere.
  const here = ['--prefix=.', '--global=false', '--location=project', '--dry-run=false'];
  if (!succeeds('npm', verb, ...here, '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund')) {
    fail('the build tools could not be installed');
  }
}

const before = bundledAt();
if (!succeeds(process.execPath, 'scripts/build.js')) {
  if (bundledAt() === before) fail('the build failed');
  console.error('nsprobe: built without the helper, which only agent, probe and doctor need');
}
