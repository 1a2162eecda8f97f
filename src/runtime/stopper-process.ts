// The stopper: the one process that sees the CRI socket. The launcher starts it for the agent, which it does not trust.
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../util/errors.js';
import { JsonLineReader } from '../util/json-stream.js';
import { type Call, isCall, NotBegunError, type Result, type Runtime } from './runtime.js';

const MAX_CALL_BYTES = 512;
/** More than the agent makes: one for each of the 512 pods that can have a helper, and its shared places. */
export const MAX_CALLS_AT_ONCE = 1024;

/** Answers calls until `input` ends. Rejects at the first thing that is not a call. */
export async function serveCalls(runtime: Runtime, input: Readable, output: Writable): Promise<void> {
  let pending = 0;
  const send = (result: Result): void => void output.write(`${JSON.stringify(result)}\n`);
  const answer = async (call: Call): Promise<void> => {
    pending++;
    try {
      if (pending > MAX_CALLS_AT_ONCE) throw new NotBegunError(`the stopper has ${MAX_CALLS_AT_ONCE} calls already`);
      send({ id: call.id, value: await carryOut(runtime, call) });
    } catch (error) {
      send({ id: call.id, error: messageOf(error), notBegun: error instanceof NotBegunError });
    } finally {
      pending--;
    }
  };
  const reader = new JsonLineReader({
    maxBytes: MAX_CALL_BYTES,
    onValue: (value) => {
      if (!isCall(value)) throw new Error('not a call');
      void answer(value);
    },
    onTooLarge: () => {
      throw new Error('not a call');
    },
  });
  for await (const chunk of input) {
    reader.write(chunk as Buffer);
    // Answers that are not read must not pile up.
    if (output.writableNeedDrain) await once(output, 'drain');
  }
}

async function carryOut(runtime: Runtime, call: Call): Promise<string | undefined> {
  if (call.method === 'version') return runtime.version();
  if (call.method === 'podOfRunning') return runtime.podOfRunning(call.containerId);
  return runtime.stop(call.containerId, call.podUid, call.graceSeconds);
}
