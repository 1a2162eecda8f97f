import type { Connection } from '../../net/connection.js';
import { Failure } from '../../net/failure.js';
import { type Attempt, proberOf } from '../attempt.js';
import type { Secrets } from '../secrets.js';
import type { Identity } from '../tls.js';
import type { HttpHandler, Prober, Target } from '../types.js';
import { secretHeadersOf } from './credentials.js';
import { Http1Parser } from './http1-parser.js';
import { type Expectation, HttpReply } from './reply.js';
import { HttpRequest } from './request.js';

const MAX_REDIRECTS = 9;

/** Sends the request, and feeds `reply` until it has enough. */
type Send = (connection: Connection, request: HttpRequest, reply: HttpReply, attempt: Attempt) => Promise<void>;

export async function httpProber(handler: HttpHandler, target: Target, secrets: Secrets): Promise<Prober> {
  const first = HttpRequest.first(handler, target, secretHeadersOf(handler, secrets));
  const identity = handler.tls ? (await import('../tls.js')).identityOf(handler.tls, secrets) : {};
  const sendFirst = await loadSender(first, handler, identity);
  const expected = { status: handler.status, contains: handler.contains ? Buffer.from(handler.contains) : undefined };

  return proberOf(target, async (attempt) => {
    let outcome = await get(attempt, sendFirst, first, expected);
    for (let redirects = 1; typeof outcome !== 'string'; redirects++) {
      if (redirects > MAX_REDIRECTS) throw new Failure(`more than ${MAX_REDIRECTS} redirects`);
      try {
        outcome = await get(attempt, await loadSender(outcome, handler, identity), outcome, expected);
      } catch (error) {
        throw error instanceof Failure ? new Failure(`${error.message}, after a redirect`, error.kind) : error;
      }
    }
    return outcome;
  });
}

async function get(
  attempt: Attempt,
  send: Send,
  request: HttpRequest,
  expected: Expectation,
): Promise<HttpRequest | string> {
  const connection = attempt.connect(request.port);
  const reply = new HttpReply(attempt, request, expected);
  let interruption: Failure | undefined;
  try {
    await send(connection, request, reply, attempt);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    interruption = error;
  }
  return reply.conclude(interruption);
}

function getOverHttp1(connection: Connection, request: HttpRequest, reply: HttpReply): Promise<void> {
  connection.write(request.http1Bytes);
  return connection.read(new Http1Parser(reply));
}

/** Called before connecting, so that no import is on the app's time. */
async function loadSender(request: HttpRequest, handler: HttpHandler, identity: Identity): Promise<Send> {
  const wantsHttp2 = handler.protocol === 'HTTP2';
  if (request.url.scheme === 'http' && !wantsHttp2) return getOverHttp1;
  const { getOverHttp2 } = await import('./over-http2.js');
  if (request.url.scheme === 'http') return getOverHttp2;

  const { overTls } = await import('../tls.js');
  const protocols = wantsHttp2 ? ['h2'] : request.needsHttp1 ? ['http/1.1'] : ['h2', 'http/1.1'];
  const { hostname } = request.url.authority;
  const handshake = { hostname, protocols, ...(request.isAtOrigin ? identity : { serverName: identity.serverName }) };
  return (connection, request, reply, attempt) =>
    overTls(connection, attempt, handshake, (secure, chosen) =>
      (wantsHttp2 || chosen === 'h2' ? getOverHttp2 : getOverHttp1)(secure, request, reply),
    );
}
