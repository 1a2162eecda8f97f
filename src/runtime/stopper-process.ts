// The stopper: the one process that sees the CRI socket. The launcher starts it for the agent, which it does not trust.
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../util/errors.js';
import { JsonLineReader } from '../util/json-stream.js';
import type { Call, Result, Runtime } from './runtime.js';

const MAX_CALL_BYTES = 512;
const MAX_CALLS_AT_ONCE = 512;
/** In full, since a runtime takes any prefix of an ID for it. */
const CONTAINER_ID = /^[0-9a-f]{64}$/;
const POD_UID = /^[\w-]{1,64}$/;

/** Answers calls until `input` ends. Rejects at the first thing that is not a call. */
export async function serveCalls(runtime: Runtime, input: Readable, output: Writable): Promise<void> {
  let pending = 0;
  const answer = async (call: Call): Promise<void> => {
    pending++;
    const result: Result = await carryOut(runtime, call).then(
      (value) => ({ id: call.id, value }),
      (error: unknown) => ({ id: call.id, error: messageOf(error) }),
    );
    output.write(`${JSON.stringify(result)}\n`, () => pending--);
  };
  const reader = new JsonLineReader({
    maxBytes: MAX_CALL_BYTES,
    onValue: (value) => {
      if (pending === MAX_CALLS_AT_ONCE) throw new Error(`over ${MAX_CALLS_AT_ONCE} calls at once`);
      if (!isCall(value)) throw new Error('not a call');
      void answer(value);
    },
    onTooLarge: () => {
      throw new Error('not a call');
    },
  });
  for await (const chunk of input) reader.write(chunk as Buffer);
}

function isCall(value: unknown): value is Call {
  const { id, method, containerId, podUid, graceSeconds } = (value ?? {}) as Record<string, unknown>;
  if (!isCount(id)) return false;
  if (method === 'version') return true;
  if (typeof containerId !== 'string' || !CONTAINER_ID.test(containerId)) return false;
  if (method === 'podOfRunning') return true;
  return method === 'stop' && typeof podUid === 'string' && POD_UID.test(podUid) && isCount(graceSeconds);
}

function isCount(value: unknown): boolean {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

async function carryOut(runtime: Runtime, call: Call): Promise<string | undefined> {
  if (call.method === 'version') return runtime.version();
  if (call.method === 'podOfRunning') return runtime.podOfRunning(call.containerId);
  return runtime.stop(call.containerId, call.podUid, call.graceSeconds);
}
