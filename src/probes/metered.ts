import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { CLOSED_EARLY, Failure } from './failure.js';

/** Room for a TLS handshake, the largest head and a body, with their framing. */
const CONNECTION_LIMIT = 512 * 1024;

/**
 * Runs `use` on a view of the socket that fails after a fixed number of bytes. Given the socket itself, TLS and HTTP/2
 * read it in native code, where a flood of empty frames or session tickets would burn CPU unseen until the deadline.
 */
export function metered<T>(socket: Socket, use: (stream: Duplex) => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    if (socket.destroyed) throw new Failure(CLOSED_EARLY);
    const stream = new Duplex({
      read: () => undefined,
      write: (chunk: Buffer, _, done) => {
        if (socket.writable) socket.write(chunk);
        done();
      },
    });
    stream.on('error', () => undefined);
    socket.setNoDelay();
    socket.on('data', (chunk: Buffer) => {
      if (socket.bytesRead <= CONNECTION_LIMIT) {
        stream.push(chunk);
        return;
      }
      reject(new Failure('the server sent over 512 KiB without completing a reply'));
      socket.destroy();
    });
    socket.on('close', () => {
      stream.push(null);
      // What has arrived is still on its way up through the layers.
      setImmediate(() => stream.destroy());
    });
    use(stream).then(resolve, reject);
  });
}
