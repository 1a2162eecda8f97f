import { once } from 'node:events';
import net from 'node:net';
import { ConnectError, type PodTransport } from '../../src/pod-transport.js';
import { prepare } from '../../src/probes/index.js';
import type { AttemptContext, Handler, HttpHandler, Target } from '../../src/probes/types.js';
import type { Case } from './cases.js';

/** Long enough never to pass by accident on a busy machine. */
export const PATIENT_MS = 20_000;
/** Below the ephemeral range, so no test's server is ever given it. */
export const CLOSED_PORT = 9;

export const dialer: PodTransport = {
  dial: ({ address, port }) =>
    new Promise((resolve, reject) => {
      if (address !== '127.0.0.1' && address !== '::1') throw new Error(`a test dialled ${address}`);
      const socket = net.connect(port, address, () => resolve(socket));
      socket.on('error', (error: NodeJS.ErrnoException) => reject(new ConnectError(error.code!)));
    }),
  knock: async (endpoint, timeoutMs) => void (await dialer.dial(endpoint, timeoutMs)).destroy(),
};

export async function withServer<T>(server: net.Server, use: (port: number) => Promise<T>, address = '127.0.0.1') {
  const sockets: net.Socket[] = [];
  server.on('connection', (socket: net.Socket) => sockets.push(socket.on('error', () => undefined)));
  await once(server.listen(0, address), 'listening');
  try {
    return await use((server.address() as net.AddressInfo).port);
  } finally {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
}

export function httpGet(fields: Partial<HttpHandler> = {}): HttpHandler {
  return { kind: 'httpGet', path: '/', scheme: 'HTTP', protocol: 'HTTP1', headers: [], ...fields };
}

export function handlerOf({ probe }: Case): Handler {
  if ('tcpSocket' in probe) return { kind: 'tcpSocket' };
  if ('grpc' in probe) return { kind: 'grpc', service: probe.grpc.service ?? '', tls: false };
  const { httpHeaders = [], ...rest } = probe.httpGet;
  return httpGet({ ...rest, headers: httpHeaders });
}

export type Options = Partial<AttemptContext> & { target?: Partial<Target> };

export async function probePort(handler: Handler, port: number, { target, ...context }: Options = {}) {
  const prober = await prepare(handler, { hostname: '127.0.0.1', address: '127.0.0.1', port, ...target });
  return prober({ dialer, timeoutMs: PATIENT_MS, clock: () => performance.now(), ...context });
}

export function probe(handler: Handler, server: net.Server, options?: Options) {
  return withServer(server, (port) => probePort(handler, port, options));
}

/** A short timeout whose clock starts at the first byte received, so that load cannot change where it strikes. */
export function impatient(): Options {
  let firstByteAt: number | undefined;
  const dial: PodTransport['dial'] = async (...args) => {
    const socket = await dialer.dial(...args);
    socket.once('data', () => (firstByteAt ??= performance.now()));
    return socket;
  };
  const clock = () => (firstByteAt === undefined ? 0 : performance.now() - firstByteAt);
  return { timeoutMs: 200, dialer: { ...dialer, dial }, clock };
}
