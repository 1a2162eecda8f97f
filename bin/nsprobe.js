#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

// By default this signal opens a debugger, through which any process of the same user could run code here.
process.on('SIGUSR1', () => undefined);

const main = new URL('../dist/main.js', import.meta.url);

if (existsSync(main)) {
  await import(main.href);
} else {
  // A fresh clone, or an install from a git URL during which npm ran no scripts.
  const script = fileURLToPath(new URL('../scripts/prepare.js', import.meta.url));
  console.error(`nsprobe: this copy has not been built. Build it with: node '${script.replaceAll("'", "'\\''")}'`);
  process.exitCode = 4;
}
