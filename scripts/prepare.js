// Builds dist/ for `npm ci`, `npm pack` and an install from a git URL, or by hand where npm ran no scripts.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const succeeds = (command, ...args) => spawnSync(command, args, { stdio: ['ignore', 2, 2] }).status === 0;

function fail(message) {
  console.error(`nsprobe: ${message}`);
  process.exit(1);
}

if (!existsSync('node_modules/esbuild')) {
  // npm never packs the lock, so only a clone has it.
  const verb = existsSync('package-lock.json') ? 'ci' : 'install';
  // The settings of an npm that runs this script are inherited, and must not send the tools elsewhere.
  const here = ['--prefix=.', '--global=false', '--location=project', '--dry-run=false'];
  if (!succeeds('npm', verb, ...here, '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund')) {
    fail('the build tools could not be installed');
  }
}

// Only agent, probe and doctor need the helper, so a machine with no C compiler can still install the rest.
if (!succeeds(process.execPath, 'scripts/build.js', '--helper-optional')) fail('the build failed');
