import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { locate } from '../support/cluster/tools/index.js';
import { REPO, run } from '../support/run.js';
import { skipLoudly } from '../support/skip.js';

const EM_AARCH64 = 183;

describe.skipIf(skipLoudly('the C tests', process.platform !== 'linux' && 'Linux is needed'))('the C', () => {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-native-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  it.each([
    ["the helper's requests", 'fuzz-request', 'helper/request.c'],
    ["the launcher's orders", 'fuzz-order', 'launcher/order.c'],
  ])('parses %s, valid and damaged, under ASan and UBSan', async (_, fuzzer, parser) => {
    const program = join(folder, fuzzer);
    const flags = '-O1 -g -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all'.split(' ');
    const sources = [`test/support/native/${fuzzer}.c`, `native/${parser}`, 'native/common.c'];
    await run(['cc', ...flags, '-o', program, ...sources], { cwd: REPO });
    // The parsers allocate nothing, and the leak check needs ptrace, which a container may deny.
    const { stdout } = await run([program, '1', '200000'], { env: { ASAN_OPTIONS: 'detect_leaks=0' } });
    // It prints how many damaged lines had each outcome.
    expect(Math.min(...stdout.split(' ').map(Number))).toBeGreaterThan(1000);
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
