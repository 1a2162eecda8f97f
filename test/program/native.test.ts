import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterAll, describe, expect, it } from 'vitest';
import { encodeFrames, NO_PAYLOAD, TO_HELPER } from '../../src/transport/frames.js';
import { Random } from '../fuzz/random.js';
import { locate } from '../support/cluster/tools/index.js';
import { compile } from '../support/native/compile.js';
import { anyStream, readCommandsInput } from '../support/native/websocket.js';
import { CLOSED_PORT, withServer } from '../support/probes/loopback.js';
import { REPO, run } from '../support/run.js';
import { skipLoudly } from '../support/skip.js';

const EM_AARCH64 = 183;
const SANITIZED = '-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'.split(' ');
// The code allocates nothing, and the leak check needs ptrace, which a container may deny.
const NO_LEAK_CHECK = { ASAN_OPTIONS: 'detect_leaks=0' };

/** Each is valid alone. They open connections only to the given port and to a closed one, on loopback. */
function anyFrames(random: Random, port: number, round: number, isRelay: boolean) {
  const types = Object.values(TO_HELPER).filter((type) => isRelay || type <= TO_HELPER.close);
  const frames = Array.from({ length: 1 + random.below(8) }, (_, index) => {
    const [type, stream] = [random.pick(types), 1 + random.below(round * 8 + 8)];
    const frame = { type, detail: 0, stream, first: 0, second: 0, payload: NO_PAYLOAD };
    if (type === TO_HELPER.send) return { ...frame, payload: Buffer.alloc(random.pick([1, 300, 300, 8000, 16_384])) };
    if (type === TO_HELPER.credit) return { ...frame, first: random.oneIn(20) ? 256 : 0 };
    if (type === TO_HELPER.read) {
      const payload = Buffer.from(random.pick(['', 'key', '../../etc/passwd', 'a'.repeat(255)]));
      return { ...frame, payload, stream: round * 8 + index + 1, detail: random.below(3), first: 9000 };
    }
    if (type !== TO_HELPER.open) return frame;
    const to = { second: random.oneIn(5) ? CLOSED_PORT : port, payload: Buffer.from('127.0.0.1') };
    return { ...frame, ...to, stream: round * 8 + index + 1, detail: random.below(4), first: random.pick([1, 9000]) };
  });
  return encodeFrames(frames);
}

describe.skipIf(skipLoudly('the C tests', process.platform !== 'linux' && 'Linux is needed'))('the C', () => {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-native-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  it.each([
    ["the helper's frames", 'fuzz-frame', 'helper/frame.c'],
    ["the launcher's orders", 'fuzz-order', 'launcher/order.c'],
  ])('parses %s, valid and damaged, under ASan and UBSan', async (_, fuzzer, parser) => {
    const program = await compile(fuzzer, ...SANITIZED, `native/${parser}`, 'native/common.c');
    const { stdout } = await run([program, '1', '200000'], { env: NO_LEAK_CHECK });
    // It prints how many damaged inputs had each outcome.
    expect(Math.min(...stdout.split(' ').map(Number))).toBeGreaterThan(1000);
  });

  it("copies a runtime's stream both ways, however it is framed and split, under ASan and UBSan", async () => {
    const program = await compile('websocket-copier', ...SANITIZED, 'native/launcher/websocket.c');
    for (let seed = 0; seed < 20; seed++) {
      const random = new Random(seed);
      const copier = spawn(program, { stdio: ['pipe', 'pipe', 'inherit', 'pipe'], env: NO_LEAK_CHECK });
      const [runtime, exited, output] = [copier.stdio[3] as Duplex, once(copier, 'exit'), buffer(copier.stdout!)];
      const input = randomBytes(random.pick([1, 124, 125, 40_000]));
      copier.stdin!.write(input);
      expect((await readCommandsInput(runtime, input.length)).equals(input)).toBe(true);

      const { bytes, commandsOutput } = anyStream(random);
      for (let at = 0; at < bytes.length;) {
        const piece = bytes.subarray(at, (at += random.pick([1, 3, 5000])));
        await new Promise((resolve) => runtime.write(piece, resolve));
      }
      expect([(await output).equals(commandsOutput), await exited]).toEqual([true, [0, null]]);
    }
  });

  it.each(['helper', 'relay'])('runs a whole %s on frames in any order, under ASan and UBSan', async (role) => {
    const parts = ['app-clock', 'channel', 'frame', 'helper', 'netlink', 'relay', 'stream'];
    const sources = [...parts.map((part) => `native/helper/${part}.c`), 'native/common.c'];
    const program = await compile('unconfined-helper', ...SANITIZED, ...sources);
    const echo = createServer((socket) => socket.pipe(socket));
    const exits = await withServer(echo, async (port) => {
      const codes: (number | null)[] = [];
      for (let seed = 0; seed < 100; seed++) {
        const helper = spawn(program, role === 'relay' ? [role] : [], {
          stdio: ['pipe', 'ignore', 'inherit'],
          env: NO_LEAK_CHECK,
        });
        const exited = once(helper, 'exit');
        const random = new Random(seed);
        helper.stdin.on('error', () => undefined);
        for (let writes = 0; writes < 30; writes++) {
          await new Promise((resolve) =>
            helper.stdin.write(anyFrames(random, port, writes, role === 'relay'), resolve),
          );
          await nextTurn();
        }
        helper.stdin.end();
        codes.push(((await exited) as [number | null])[0]);
      }
      return codes;
    });
    // At the end of its input, or for a frame that is out of place. A sanitizer exits with 1.
    expect(new Set(exits)).toEqual(new Set([0, 2]));
  });

  it('is built to load at a random address, with its relocations read-only and no executable stack', async () => {
    const { stdout } = await run(['readelf', '-hldW', join(REPO, `dist/nsprobe-helper-linux-${process.arch}`)]);
    for (const mark of [/Type: +DYN/, /GNU_RELRO/, /FLAGS.*NOW/, /GNU_STACK.* RW /]) expect(stdout).toMatch(mark);
    expect(stdout).not.toMatch(/INTERP|NEEDED/);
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
