import { once } from 'node:events';
import net from 'node:net';
import { ConnectError, type Endpoint } from '../../../src/net/pod-transport.js';
import { contextOfItsOwn } from '../../../src/probes/context.js';
import { prepare } from '../../../src/probes/index.js';
import type { AttemptContext, Handler, HttpHandler, Target } from '../../../src/probes/types.js';
import { systemClock } from '../../../src/util/clock.js';
import { FakeClock } from '../fake-clock.js';
import type { Case } from './cases.js';
import { type Dial, overSockets } from './over-sockets.js';

/** Long enough never to pass by accident on a busy machine. */
export const PATIENT_MS = 20_000;
/** Below the ephemeral range, so no test's server is ever given it. */
export const CLOSED_PORT = 9;

export const dial = ({ address, port }: Endpoint) =>
  new Promise<net.Socket>((resolve, reject) => {
    if (address !== '127.0.0.1' && address !== '::1') throw new Error(`a test dialled ${address}`);
    const socket = net.connect({ port, host: address, noDelay: true }, () => resolve(socket));
    socket.on('error', (error: NodeJS.ErrnoException) => reject(new ConnectError(error.code!)));
  });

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
  if ('grpc' in probe) return { kind: 'grpc', service: probe.grpc.service ?? '' };
  const { httpHeaders = [], ...rest } = probe.httpGet;
  return httpGet({ ...rest, headers: httpHeaders });
}

export type Options = Partial<AttemptContext> & {
  target?: Partial<Target>;
  secrets?: Record<string, string>;
  dial?: Dial;
};

export async function probePort(handler: Handler, port: number, options: Options = {}) {
  const { target, secrets = {}, clock = systemClock, ...context } = options;
  const files = new Map(Object.entries(secrets).map(([path, text]) => [path, Buffer.from(text)]));
  const prober = await prepare(handler, { hostname: '127.0.0.1', address: '127.0.0.1', port, ...target }, files);
  return prober({ ...contextOfItsOwn(overSockets(options.dial ?? dial, clock), PATIENT_MS, clock), ...context });
}

export function probe(handler: Handler, server: net.Server, options?: Options) {
  return withServer(server, (port) => probePort(handler, port, options));
}

/** The time runs out once the first bytes have been read, so that load cannot change where it strikes. */
export function impatient(): Options {
  const clock = new FakeClock();
  const dialAndWait: Dial = async (endpoint) => {
    const socket = await dial(endpoint);
    return socket.once('data', () => void clock.advance(PATIENT_MS));
  };
  return { dial: dialAndWait, clock };
}
