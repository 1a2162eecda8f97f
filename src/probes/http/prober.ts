import type { Socket } from 'node:net';
import { type Attempt, proberOf } from '../attempt.js';
import { Failure } from '../failure.js';
import { type Expectation, HttpReply } from './reply.js';
import { HttpRequest } from './request.js';
import { getOverHttp1 } from './over-http1.js';
import type { HttpHandler, Prober, Target } from '../types.js';

const MAX_REDIRECTS = 9;

type Transport = (socket: Socket, request: HttpRequest, reply: HttpReply, attempt: Attempt) => Promise<void>;

export async function httpProber(handler: HttpHandler, target: Target): Promise<Prober> {
  const first = HttpRequest.first(handler, target);
  const firstTransport = await loadTransport(first, handler);
  const expected = { status: handler.status, contains: handler.contains ? Buffer.from(handler.contains) : undefined };

  return proberOf(target, async (attempt) => {
    let outcome = await get(attempt, firstTransport, first, expected);
    for (let redirects = 1; typeof outcome !== 'string'; redirects++) {
      if (redirects > MAX_REDIRECTS) throw new Failure(`more than ${MAX_REDIRECTS} redirects`);
      try {
        outcome = await get(attempt, await loadTransport(outcome, handler), outcome, expected);
      } catch (error) {
        throw error instanceof Failure ? new Failure(`${error.message}, after a redirect`, error.kind) : error;
      }
    }
    return outcome;
  });
}

/** Called before the dial, since a socket cannot wait for an import. */
async function loadTransport(request: HttpRequest, { protocol }: HttpHandler): Promise<Transport> {
  if (request.url.scheme === 'http' && protocol === 'HTTP1') return getOverHttp1;
  const { getOverHttp2 } = await import('./over-http2.js');
  if (request.url.scheme === 'http') {
    const { metered } = await import('../metered.js');
    return (socket, request, reply) => metered(socket, (stream) => getOverHttp2(stream, request, reply));
  }
  const { overTls } = await import('../tls.js');
  const offered = protocol === 'HTTP2' ? ['h2'] : request.needsHttp1 ? ['http/1.1'] : ['h2', 'http/1.1'];
  return (socket, request, reply, attempt) =>
    overTls(socket, attempt, request.url.authority.hostname, offered, (secure) =>
      (protocol === 'HTTP2' || secure.alpnProtocol === 'h2' ? getOverHttp2 : getOverHttp1)(secure, request, reply),
    );
}

async function get(
  attempt: Attempt,
  transport: Transport,
  request: HttpRequest,
  expected: Expectation,
): Promise<HttpRequest | string> {
  const socket = await attempt.dial(request.port);
  const reply = new HttpReply(attempt, request, expected);
  let interruption: Failure | undefined;
  try {
    attempt.waitingFor = 'a reply';
    await attempt.inTime(transport(socket, request, reply, attempt));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    interruption = error;
  } finally {
    socket.destroy();
  }
  return reply.conclude(interruption);
}
