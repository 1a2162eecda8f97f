import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import { commonRoutes } from '../server/common-routes.js';
import { type Answer, type ListenAddress, type Route, serve, type ServerLimits } from '../server/server.js';
import { systemClock } from '../util/clock.js';
import { type AdmitOptions, type Admitter, check, injectGates, takeOver } from './admit.js';
import { BodyReader, Refusal } from './bodies.js';
import type { KeyPair } from './certificate.js';
import type { WebhookMetrics } from './metrics.js';
import { requestIn, review } from './review.js';

const LIMITS: ServerLimits = {
  requestMs: 5000,
  // Longer than the API server keeps an idle connection, so that it never sends on one that is being closed.
  idleMs: 120_000,
  connections: 512,
};

/** A request does not carry its namespace's labels, so the chart sends each kind of namespace to a path of its own. */
const ADMITTERS = new Map<string, Admitter>([
  ['/mutate', takeOver('disabled')],
  ['/mutate/enabled', takeOver('enabled')],
  ['/mutate/localhost', takeOver('localhost')],
  ['/check', check],
  ['/gates', injectGates],
]);

export interface WebhookOptions extends AdmitOptions {
  readonly metrics: WebhookMetrics;
  readonly onError: (error: unknown) => void;
}

/** Resolves once it listens. */
export function serveWebhook(address: ListenAddress, keyPair: KeyPair, options: WebhookOptions): Promise<Server> {
  const { metrics } = options;
  const bodies = new BodyReader();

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

  const routes = new Map<string, Route>(commonRoutes(metrics, systemClock));
  for (const [path, admitter] of ADMITTERS) {
    routes.set(path, { method: 'POST', answer: (request) => admit(request, admitter) });
  }
  return serve({
    address,
    routes,
    limits: LIMITS,
    createServer: (timeouts, listener) =>
      createServer({ ...keyPair, ...timeouts, handshakeTimeout: LIMITS.requestMs }, listener),
    onError: options.onError,
  });
}
