import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { REPO, run } from '../../support/run.js';

const folder = mkdtempSync(join(tmpdir(), 'nsprobe-seccomp-'));
const program = join(folder, 'confined-call');

beforeAll(async () => {
  const sources = [
    'test/support/native/confined-call.c',
    'native/helper/confine.c',
    'native/helper/netlink.c',
    'native/sandbox/privilege.c',
  ];
  await run(['cc', '-Wall', '-Wextra', '-Werror', '-o', program, ...sources], { cwd: REPO });
});
afterAll(() => rmSync(folder, { recursive: true }));

it.for(['tcp4', 'tcp6', 'close', 'rcvbuf', 'nodelay', 'dontneed'])('the filter allows %s', (call) => {
  expect(spawnSync(program, [call]).status).toBe(0);
});

it.for([
  'udp',
  'raw',
  'unix',
  'sctp',
  'blocking',
  'openat',
  'execve',
  'setns',
  'bind',
  'listen',
  'kill',
  'advice',
  'tcpoption',
  'mmap',
  'prctl',
  'filter',
  'netlink',
  'ipoption',
])('the filter kills for %s', (call) => {
  expect(spawnSync(program, [call]).signal).toBe('SIGSYS');
});
