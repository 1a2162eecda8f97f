import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import { evictOldest } from '../telemetry/server.js';
import { paced } from '../util/paced.js';
import { type AdmitOptions, type Admitter, check, injectGates, takeOver } from './admit.js';
import { BodyReader, Refusal } from './bodies.js';
import type { KeyPair } from './certificate.js';
import type { WebhookMetrics } from './metrics.js';
import { requestIn, review } from './review.js';

const TIMEOUT_MS = 5000;
/** Longer than the API server keeps an idle connection, so that it never sends on one that is being closed. */
const IDLE_MS = 120_000;
const MAX_CONNECTIONS = 512;
/** Keeps a flood of scrapes to about a tenth of the time. */
const REST_FACTOR = 10;

/** A request does not carry its namespace's labels, so the chart sends each kind of namespace to a path of its own. */
const ADMITTERS = new Map<string, Admitter>([
  ['/mutate', takeOver('disabled')],
  ['/mutate/enabled', takeOver('enabled')],
  ['/mutate/localhost', takeOver('localhost')],
  ['/check', check],
  ['/gates', injectGates],
]);

type Answer = [status: number, body: string, contentType?: string];

export interface WebhookOptions extends AdmitOptions {
  readonly metrics: WebhookMetrics;
  readonly onError: (error: unknown) => void;
}

/** The server is yet to listen. */
export function createWebhook(keyPair: KeyPair, options: WebhookOptions): Server {
  const { metrics } = options;
  const bodies = new BodyReader();
  const page = paced(() => metrics.registry.metrics(), REST_FACTOR);

  const admit = async (request: IncomingMessage, admitter: Admitter): Promise<Answer> => {
    const began = performance.now();
    const seconds = (): number => (performance.now() - began) / 1000;
    try {
      const asked = requestIn(await bodies.read(request));
      if (!asked) throw new Refusal(400, 'the body must be an AdmissionReview with a request, as JSON');
      const reviewed = review(asked, admitter, options);
      if (reviewed.result === 'error') options.onError(reviewed.error);
      metrics.countRequest(reviewed.result, seconds());
      return [200, JSON.stringify(reviewed.review), 'application/json'];
    } catch (error) {
      metrics.countRequest('refused', seconds());
      return error instanceof Refusal ? [error.status, `${error.message}\n`] : [400, 'the request broke off\n'];
    }
  };

  const answer = async (request: IncomingMessage): Promise<Answer> => {
    const path = request.url?.replace(/\?.*/, '') ?? '';
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/metrics') return [200, await page(), metrics.registry.contentType];
    const admitter = ADMITTERS.get(path);
    if (!admitter) return [404, 'not found\n'];
    return request.method === 'POST' ? admit(request, admitter) : [405, 'use POST\n'];
  };

  const limits = {
    handshakeTimeout: TIMEOUT_MS,
    headersTimeout: TIMEOUT_MS,
    requestTimeout: TIMEOUT_MS,
    connectionsCheckingInterval: 1000,
    keepAliveTimeout: IDLE_MS,
  };
  const server = createServer({ ...keyPair, ...limits }, (request, response) => {
    void answer(request)
      .catch((): Answer => [500, 'cannot collect the metrics\n'])
      .then(([status, body, type = 'text/plain']) => {
        if (status !== 200) response.setHeader('Connection', 'close');
        response.writeHead(status, { 'Content-Type': type, 'Content-Length': Buffer.byteLength(body) }).end(body);
      });
  });
  server.timeout = IDLE_MS;
  evictOldest(server, MAX_CONNECTIONS);
  return server;
}
