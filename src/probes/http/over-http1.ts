import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { buildConnector, Dispatcher } from 'undici';
import Client from 'undici/lib/dispatcher/client.js';
import { BODY_CUT_SHORT, CLOSED_EARLY, Failure } from '../failure.js';
import type { HttpReply } from './reply.js';
import type { HttpRequest } from './request.js';
import { HEAD_LIMIT, Tolerance } from './http1-parser.js';

/** Never looked up or dialled: undici is handed its connection. */
const ORIGIN = new URL('http://pod.invalid');
const GET = { method: 'GET', path: '/', reset: true };
/** A reply may have 100,000 tiny lines. Other pods' probes get a turn after each batch of this many. */
const LINES_PER_TURN = 256;
const RELEASED = new Error('the attempt is over');

/** Sends the request and feeds `reply` until it has enough. Rejects with a Failure. */
export function getOverHttp1(socket: Duplex, request: HttpRequest, reply: HttpReply): Promise<void> {
  return new Promise((resolve, reject) => {
    const connection = new StrictConnection();
    const tolerance = new Tolerance((strict) => connection.deliver(strict));
    const enough = (): void => {
      resolve();
      connection.destroy();
    };

    /** Chunks not yet read, and null for the end of the connection. */
    const backlog: (Buffer | null)[] = [];
    const readBacklog = (): void => {
      try {
        const chunk = backlog.shift();
        const rest = chunk && tolerance.push(chunk, LINES_PER_TURN);
        if (rest) backlog.unshift(rest);
        if (!chunk) connection.end();
      } catch (error) {
        reject(error instanceof Failure ? error : new Failure('the reply is malformed'));
        connection.destroy();
      }
      if (connection.destroyed) {
        socket.off('data', receive).off('end', onClose).off('close', onClose);
        connection.release();
      } else if (backlog.length > 0) {
        socket.pause();
        setImmediate(readBacklog);
      } else socket.resume();
    };
    const receive = (chunk: Buffer | null): void => {
      if (backlog.push(chunk) === 1) readBacklog();
    };
    const onClose = (): void => receive(null);

    connection.dispatch({
      onRequestStart: () => socket.write(request.http1Bytes),
      onResponseStart: (_, status, { location, 'content-length': length }) => {
        if (!reply.onHead(status, location?.toString(), Number(length))) enough();
      },
      onResponseData: (_, chunk) => {
        if (!reply.onData(chunk)) enough();
      },
      onResponseEnd: () => resolve(),
      onResponseError: () => reject(new Failure(reply.status ? BODY_CUT_SHORT : CLOSED_EARLY)),
    });
    socket.on('data', receive).on('end', onClose).on('close', onClose);
    if (socket.destroyed) onClose();
  });
}

/**
 * As much of a socket as undici uses. Unlike a stream it is synchronous, which is cheaper and lets the caller catch
 * whatever a reply makes undici throw.
 */
class StrictConnection extends EventEmitter {
  destroyed = false;
  private unread: Buffer | null = null;

  /** Starts a request on a Client of its own. */
  dispatch(handler: Dispatcher.DispatchHandler): void {
    let connected: buildConnector.Callback | undefined;
    const client = new Client(ORIGIN, {
      connect: (_, callback) => (connected = callback),
      // undici's timers fire up to a second late. The attempt's deadline stands in for them.
      headersTimeout: 0,
      bodyTimeout: 0,
      maxHeaderSize: 2 * HEAD_LIMIT,
    });
    client.dispatch(GET, handler);
    // Answered once, and only after `dispatch` has returned: undici would hang on an earlier answer.
    connected?.(null, this as unknown as Socket);
  }

  deliver(strict: Buffer): void {
    if (this.destroyed) return;
    this.unread = strict;
    // undici ends even a good reply with an Error, whose stack would be the dearest part of parsing it.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    try {
      this.emit('readable');
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
  }

  end(): void {
    this.emit('end');
    this.destroy();
  }

  /** Fails a request that is still open and frees undici's parser, which must not be running. */
  release(): void {
    this.emit('error', RELEASED);
    this.emit('close');
  }

  read(): Buffer | null {
    const { unread } = this;
    this.unread = null;
    return unread;
  }

  /** Kubelet's bytes are sent in place of undici's, which differ in case and order and cannot hold every header. */
  write(): boolean {
    return true;
  }

  destroy(): void {
    this.destroyed = true;
  }

  unshift(): void {
    // Bytes after the reply are of no use.
  }

  pipe(): void {
    // undici destroys only what has this method.
  }
}
