import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { locate } from '../../cluster/tools/index.js';
import { REPO, run } from '../../support/run.js';
import { skipLoudly } from '../../support/skip.js';

const EM_AARCH64 = 183;

describe.skipIf(skipLoudly('the C tests', process.platform !== 'linux' && 'Linux is needed'))("the helper's C", () => {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-native-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  it('parses valid and damaged requests under ASan and UBSan', async () => {
    const program = join(folder, 'fuzz-request');
    const flags = '-O1 -g -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all'.split(' ');
    await run(['cc', ...flags, '-o', program, 'test/native/fuzz-request.c', 'native/request.c'], { cwd: REPO });
    // Nothing is allocated, and the leak check needs ptrace, which a container may deny.
    const { stdout } = await run([program, '1', '200000'], { env: { ASAN_OPTIONS: 'detect_leaks=0' } });
    const [skipped, accepted, malformed] = stdout.split(' ').map(Number);
    expect(Math.min(skipped!, accepted!, malformed!)).toBeGreaterThan(1000);
  });

  // It is only compiled: an emulator cannot install the seccomp filter.
  it.runIf(process.arch === 'x64')('compiles for arm64 with no warning', { timeout: 300_000 }, async () => {
    const { binary, libraryPath } = await locate('aarch64-linux-gnu-gcc');
    const output = join(folder, 'arm64');
    // A fetched compiler is not at the root, where the C library's linker scripts expect it.
    const CC = `${binary} --sysroot=${join(binary, '../../..')}`;
    await run(['sh', 'native/build.sh', output], { cwd: REPO, env: { CC, LD_LIBRARY_PATH: libraryPath.join(':') } });
    expect(readFileSync(output).readUInt16LE(18)).toBe(EM_AARCH64);
  });
});
