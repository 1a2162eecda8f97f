// A stand-in for the helper, for tests whose time is fake or whose app is in memory.
import type { Duplex } from 'node:stream';
import type { Endpoint, PodTransport, StreamListener } from '../../../src/net/pod-transport.js';
import type { Clock, Timer } from '../../../src/util/clock.js';

/** Rejects as a stream would fail. */
export type Dial = (endpoint: Endpoint) => Promise<Duplex>;

export function overSockets(dial: Dial, clock: Clock): PodTransport {
  return {
    open({ endpoint, timeoutMs, purpose }, given) {
      const began = clock.now();
      let listener: StreamListener | undefined = given;
      let timer: Timer | undefined;
      let socket: Duplex | undefined;
      const early: ((socket: Duplex) => unknown)[] = [];
      const whenConnected = (act: (socket: Duplex) => unknown) => (socket ? act(socket) : early.push(act));
      const stream = {
        appMs: 0,
        heldUpMs: 0,
        write: (bytes: Uint8Array) => whenConnected((each) => each.writable && each.write(bytes)),
        finish: () => whenConnected((each) => each.end()),
        close: () => {
          listener = undefined;
          timer?.cancel();
          whenConnected((each) => each.destroy());
        },
      };
      const tell = (news: (listener: StreamListener) => void) => {
        stream.appMs = clock.now() - began;
        if (listener) news(listener);
      };
      const onEnd = () => {
        tell((each) => each.onEnd());
        stream.close();
      };
      const onDialed = (dialed: Duplex) => {
        socket = dialed.on('error', () => undefined);
        for (const act of early) act(socket);
        tell((each) => each.onConnected());
        if (purpose === 'knock') stream.close();
        if (!listener) return;
        if (socket.destroyed) onEnd();
        socket.on('data', (chunk: Buffer) => tell((each) => each.onData(chunk)));
        socket.on('end', onEnd).on('close', onEnd);
        // As the helper does, it first hands over what has arrived.
        const timeOut = () => setImmediate(() => setImmediate(() => tell((each) => each.onTimeout())));
        if (!socket.destroyed) timer = clock.after(began + timeoutMs - clock.now(), timeOut);
      };
      dial(endpoint).then(onDialed, (error: unknown) => tell((each) => each.onError(error as Error)));
      return stream;
    },
  };
}
