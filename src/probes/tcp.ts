import type { Socket } from 'node:net';
import { proberOf } from './attempt.js';
import { BodyScan } from './body-scan.js';
import { Failure } from './failure.js';
import type { Prober, Target, TcpHandler } from './types.js';

const LINGER_MS = 100;
const LINGER_BYTES = 64 * 1024;

export function tcpProber(handler: TcpHandler, target: Target): Prober {
  if (!handler.send && !handler.contains) {
    return proberOf(target, (attempt) => attempt.knock().then(() => 'connected'));
  }
  const send = handler.send ? Buffer.from(handler.send) : undefined;
  const wanted = handler.contains ? Buffer.from(handler.contains) : undefined;

  return proberOf(target, async (attempt) => {
    const socket = await attempt.dial();
    if (send) socket.write(send);
    try {
      attempt.waitingFor = 'the text of expect.contains';
      if (wanted) await attempt.inTime(readUntil(socket, wanted));
      return wanted ? 'the reply holds the expected text' : 'connected and sent';
    } finally {
      await hangUp(socket, Math.min(LINGER_MS, attempt.remainingMs));
    }
  });
}

function readUntil(socket: Socket, wanted: Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    const scan = new BodyScan(wanted);
    const conclude = (): void => {
      socket.off('data', onData).off('close', conclude);
      if (scan.found) resolve();
      else reject(new Failure('the reply lacks the text of expect.contains'));
    };
    const onData = (chunk: Buffer): void => {
      scan.add(chunk);
      if (scan.found || scan.full) conclude();
    };
    if (socket.destroyed) conclude();
    else socket.on('data', onData).on('close', conclude);
  });
}

/** Closing over unread bytes would reset the connection, so send FIN and briefly drain what the app still says. */
function hangUp(socket: Socket, lingerMs: number): Promise<void> | undefined {
  if (socket.destroyed) return undefined;
  return new Promise((resolve) => {
    const timer = setTimeout(() => socket.destroy(), Math.max(lingerMs, 1));
    socket.on('data', () => {
      if (socket.bytesRead > LINGER_BYTES) socket.destroy();
    });
    socket.on('close', () => {
      clearTimeout(timer);
      resolve();
    });
    socket.end();
  });
}
