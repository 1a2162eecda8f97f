// The built helper, on this machine's loopback, for an agent that a test can stall.
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { here } from '../../../src/launcher/helper-channel.js';
import { type Frame, FrameReader } from '../../../src/transport/frames.js';
import { Helper } from '../../../src/transport/helper.js';
import { REPO } from '../run.js';
import { skipLoudly } from '../skip.js';

export const NO_HELPER = skipLoudly("the helper's tests", process.platform !== 'linux' && 'Linux is needed');

export function useBuiltHelper() {
  vi.stubEnv('NSPROBE_HELPER', join(REPO, `dist/nsprobe-helper-linux-${process.arch}`));
}

/** While it is stalled, the helper's frames wait in `held`, as they would in the kernel. */
export async function stallableHelper() {
  useBuiltHelper();
  const held: Frame[] = [];
  const reader = new FrameReader((frame) => held.push(frame));
  let waiting: Buffer[] | undefined;
  let deliver!: (bytes: Buffer) => void;
  const helper = await Helper.start((listener) => {
    deliver = (bytes) => listener.onBytes(bytes, 0, bytes.length);
    const onBytes = (bytes: Buffer, start: number, end: number) => {
      const copy = Buffer.from(bytes.subarray(start, end));
      if (!waiting) deliver(copy);
      else reader.push(waiting[waiting.push(copy) - 1]!, 0, copy.length);
    };
    return here({ ...listener, onBytes });
  });
  onTestFinished(() => helper.stop());
  const resume = () => {
    const bytes = Buffer.concat(waiting ?? []);
    waiting = undefined;
    held.length = 0;
    deliver(bytes);
  };
  return { helper, held, stall: () => void (waiting ??= []), resume };
}
