// A transport's streams, as promises.
import type { Endpoint, PodTransport, StreamRequest } from '../../../src/net/pod-transport.js';
import { PATIENT_MS } from './loopback.js';

/** `connected` and `said` reject as the stream fails. `said` is all that the app sent before it closed. */
export function openStream(transport: PodTransport, endpoint: Endpoint, request: Partial<StreamRequest> = {}) {
  const chunks: Buffer[] = [];
  let onConnected!: () => void, onEnd!: () => void, onError!: (error: Error) => void;
  const failed = new Promise<never>((_, reject) => (onError = reject));
  const connected = Promise.race([new Promise<void>((resolve) => (onConnected = resolve)), failed]);
  const ended = Promise.race([new Promise<void>((resolve) => (onEnd = resolve)), failed]);
  const said = ended.then(() => Buffer.concat(chunks).toString('latin1'));
  for (const each of [connected, said]) each.catch(() => undefined);
  const stream = transport.open(
    { endpoint, timeoutMs: PATIENT_MS, purpose: 'exchange', ...request },
    { onConnected, onEnd, onError, onData: (chunk) => chunks.push(chunk), onTimeout: () => onError(new Error('late')) },
  );
  return { stream, chunks, connected, said };
}

export function listenTo(transport: PodTransport, endpoint: Endpoint, timeoutMs = PATIENT_MS) {
  return openStream(transport, endpoint, { timeoutMs }).said;
}

export function knock(transport: PodTransport, endpoint: Endpoint, timeoutMs = PATIENT_MS) {
  return openStream(transport, endpoint, { timeoutMs, purpose: 'knock' }).connected;
}
