// What a client can do to the agent's port or the webhook's, without any privilege.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';

export interface FloodTarget {
  host: string;
  port: number;
  tls: boolean;
  localAddress?: string;
}

interface Flood {
  connections: number;
  /** What each connection sends. It never reads. */
  bytes: () => Buffer;
  /** How long it then stays, unless the server hangs up. */
  staysMs: number;
}

const MIB = 2 ** 20;
const SCRAPE = 'GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n';
const pipelined = () => Buffer.from(SCRAPE.repeat(5_000_000 / SCRAPE.length));

function post(body: string, missingBytes = 0): Buffer {
  const length = Buffer.byteLength(body) + missingBytes;
  return Buffer.from(`POST /mutate HTTP/1.1\r\nHost: a\r\nContent-Length: ${length}\r\n\r\n${body}`);
}

const reviewWith = (junk: string) => `{"request":{"uid":"a","operation":"CREATE","object":{"junk":${junk}}}}`;
const uniqueKeys = () => Array.from({ length: 130_000 }, (_, index) => `{"k${index}":{}}`).join();

export const FLOODS = {
  pipelined: { connections: 1, bytes: pipelined, staysMs: 10_000 },
  'pipelined-60': { connections: 60, bytes: pipelined, staysMs: 10_000 },
  reconnects: { connections: 60, bytes: () => Buffer.from(SCRAPE), staysMs: 0 },
  idle: { connections: 600, bytes: () => Buffer.alloc(0), staysMs: 10_000 },
  // Just few enough for the webhook to keep them all, beside another flood.
  'half-requests': { connections: 480, bytes: () => post(' '.repeat(200_000), 1), staysMs: 10_000 },
  'half-large-bodies': { connections: 60, bytes: () => post(' '.repeat(19 * MIB - 1), 1), staysMs: 10_000 },
  // These three are the dearest to parse: past the limit on values, just within it, and two bytes a character.
  'empty-objects': { connections: 8, bytes: () => post(reviewWith(`[${'{},'.repeat(6 * MIB)}0]`)), staysMs: 2000 },
  'unique-keys': { connections: 8, bytes: () => post(reviewWith(`[${uniqueKeys()}]`)), staysMs: 2000 },
  'wide-text': {
    connections: 8,
    bytes: () => post(reviewWith(`"€${'\\u003c'.repeat(2.25 * MIB)}${'a'.repeat(4.5 * MIB)}"`)),
    staysMs: 2000,
  },
} satisfies Record<string, Flood>;

export type FloodKind = keyof typeof FLOODS;

/** Opens each connection again when it ends, until `signal` aborts. `onConnected` hears of each. */
export async function flood(kind: FloodKind, target: FloodTarget, signal: AbortSignal, onConnected: () => void) {
  const { connections, staysMs } = FLOODS[kind];
  const bytes = FLOODS[kind].bytes();
  const open = new Set<Socket>();
  signal.addEventListener('abort', () => open.forEach((socket) => socket.destroy()));

  async function visit(): Promise<void> {
    const socket = target.tls ? connectTls({ ...target, rejectUnauthorized: false }) : connect(target);
    const closed = new Promise((resolve) => socket.on('error', () => undefined).once('close', resolve));
    open.add(socket);
    let timer: NodeJS.Timeout | undefined;
    socket.once(target.tls ? 'secureConnect' : 'connect', () => {
      onConnected();
      socket.write(bytes);
      timer = setTimeout(() => socket.destroy(), staysMs);
    });
    // A server that is down is not worth a busy loop.
    await Promise.race([once(socket, 'connect').catch(() => sleep(200)), closed]);
    await closed;
    clearTimeout(timer);
    open.delete(socket);
  }

  const keepVisiting = async () => {
    while (!signal.aborted) await visit();
  };
  await Promise.all(Array.from({ length: connections }, keepVisiting));
}
