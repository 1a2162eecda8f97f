import type { V1Status } from '@kubernetes/client-node';
import { afterEach, beforeEach, vi } from 'vitest';
import { ApiError } from '../../../src/kube/api-error.js';
import type { RequestLimits, StreamClient } from '../../../src/kube/api.js';
import type { FakeClock } from '../fake-clock.js';

/** A request that stays open until the test answers it or the client aborts it. */
export interface Call {
  readonly at: number;
  readonly path: string;
  readonly body: unknown;
  aborted: boolean;
  /** Sends the head of a 200. */
  accept(): void;
  /** Streams a line of JSON. */
  send(value: unknown): void;
  sendText(text: string): void;
  end(result?: unknown): void;
  fail(error: Error): void;
}

export class FakeServer implements StreamClient {
  readonly calls: Call[] = [];
  /** Sees each request as it comes. */
  onCall: (call: Call) => void = () => undefined;
  readonly #clock: FakeClock;

  constructor(clock: FakeClock) {
    this.#clock = clock;
  }

  get last(): Call {
    return this.calls.at(-1)!;
  }

  request<T>(_method: string, path: string, body?: unknown, limits?: RequestLimits): Promise<T> {
    return this.#open(path, body, () => undefined, limits?.signal) as Promise<T>;
  }

  async stream(
    path: string,
    receive: (chunk: Buffer) => void,
    signal: AbortSignal,
    onOpen?: () => void,
  ): Promise<void> {
    await this.#open(path, undefined, receive, signal, onOpen);
  }

  #open(
    path: string,
    body: unknown,
    receive: (chunk: Buffer) => void,
    signal?: AbortSignal,
    accept: () => void = () => undefined,
  ): Promise<unknown> {
    return new Promise((end, fail: (error: Error) => void) => {
      const sendText = (text: string) => {
        try {
          receive(Buffer.from(text));
        } catch (error) {
          fail(error as Error);
        }
      };
      const send = (value: unknown) => sendText(`${JSON.stringify(value)}\n`);
      const call: Call = { at: this.#clock.now(), path, body, aborted: false, accept, send, sendText, end, fail };
      signal?.addEventListener('abort', () => {
        call.aborted = true;
        fail(new Error('aborted'));
      });
      this.calls.push(call);
      this.onCall(call);
    });
  }
}

export const refusal = (code: number, status: V1Status = {}) => new ApiError(code, status);
export const retryAfter = (seconds: number) => new ApiError(429, {}, seconds * 1000);
export const timesOf = (calls: readonly { at: number }[]) => calls.map(({ at }) => at);

/** Makes every random delay in the file its longest, so that times are exact. */
export function useLongestDelays(): void {
  beforeEach(() => void vi.spyOn(Math, 'random').mockReturnValue(1));
  afterEach(() => void vi.restoreAllMocks());
}

/** As Kubernetes 1.34 sends them, but with no message, which no decision may depend on. */
export const STATUSES = {
  podGone: refusal(404, { reason: 'NotFound', details: { name: 'web', kind: 'pods' } }),
  namespaceGone: refusal(404, { reason: 'NotFound', details: { name: 'shop', kind: 'namespaces' } }),
  unknownPath: refusal(404, { reason: 'NotFound', details: {} }),
  podRecreated: refusal(422, {
    reason: 'Invalid',
    details: { name: 'web', kind: 'Pod', causes: [{ reason: 'FieldValueInvalid', field: 'metadata.uid' }] },
  }),
  eventExists: refusal(409, { reason: 'AlreadyExists', details: { name: 'web.1', kind: 'events' } }),
  namespaceTerminating: refusal(403, {
    reason: 'Forbidden',
    details: { kind: 'events', causes: [{ reason: 'NamespaceTerminating', field: 'metadata.namespace' }] },
  }),
};
