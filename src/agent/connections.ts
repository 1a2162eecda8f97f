import type { Socket } from 'node:net';
import { AgentError, type PodTransport } from '../pod-transport.js';

/** The sockets of one probe's current attempt, so that an attempt that is no longer wanted ends at once. */
export class Connections {
  #sockets: Socket[] = [];
  #closed = false;

  through(dialer: PodTransport): PodTransport {
    return {
      knock: (endpoint, timeoutMs) => dialer.knock(endpoint, timeoutMs),
      dial: async (endpoint, timeoutMs) => {
        const socket = await dialer.dial(endpoint, timeoutMs);
        this.#sockets.push(socket);
        if (!this.#closed) return socket;
        socket.destroy();
        throw new AgentError('internal', 'the attempt was called off');
      },
    };
  }

  /** For after an attempt, which has closed its own sockets. */
  forget(): void {
    this.#sockets = [];
  }

  close(): void {
    this.#closed = true;
    for (const socket of this.#sockets) socket.destroy();
  }
}
