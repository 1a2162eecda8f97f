import { constants } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { commonRoutes } from '../server/common-routes.js';
import type { ServerLimits } from '../server/limits.js';
import type { Route } from '../server/route.js';
import { type ListenAddress, serve, type Server } from '../server/server.js';
import { systemClock } from '../util/clock.js';
import type { KeyPair } from '../util/key-pair.js';
import { type AdmitOptions, type Admitter, check, injectGates, injectRelay, takeOver } from './admit.js';
import { MAX_BODY_BYTES } from './bodies.js';
import type { WebhookMetrics } from './metrics.js';
import { reviewBody } from './review.js';

const LIMITS: ServerLimits = {
  requestMs: 5000,
  // Longer than the API server keeps an idle connection, so that it never sends on one that is being closed.
  idleMs: 120_000,
  // The API server opens one for each request in flight, so it may have them all until another address wants one.
  connections: { perSource: 512, total: 512 },
  cpuMs: { perSource: 500, total: 1000 },
};

/** A request does not carry its namespace's labels, so the chart sends each kind of namespace to a path of its own. */
const ADMITTERS = new Map<string, Admitter>([
  ['/mutate', takeOver('disabled')],
  ['/mutate/enabled', takeOver('enabled')],
  ['/mutate/localhost', takeOver('localhost')],
  ['/check', check],
  ['/gates', injectGates],
  ['/relay', injectRelay],
]);

export interface WebhookOptions extends AdmitOptions {
  readonly metrics: WebhookMetrics;
  readonly onError: (error: unknown) => void;
}

export interface WebhookServer extends Server {
  /** For new connections. */
  useKeyPair(keyPair: KeyPair): void;
}

/** Resolves once it listens. */
export async function serveWebhook(
  address: ListenAddress,
  keyPair: KeyPair,
  options: WebhookOptions,
): Promise<WebhookServer> {
  const routes = new Map<string, Route>(commonRoutes(options.metrics, systemClock));
  for (const [path, admitter] of ADMITTERS) routes.set(path, admissionRoute(admitter, options));
  let context = contextOf(keyPair);
  const server = await serve({
    address,
    routes,
    limits: LIMITS,
    clock: systemClock,
    secureContext: () => context,
    onError: options.onError,
  });
  return { ...server, useKeyPair: (renewed) => void (context = contextOf(renewed)) };
}

function admissionRoute(admitter: Admitter, options: WebhookOptions): Route {
  const { metrics, onError } = options;
  const secondsSince = (began: number): number => (systemClock.now() - began) / 1000;
  return {
    method: 'POST',
    maxBodyBytes: MAX_BODY_BYTES,
    answer: ({ body, began }) => {
      const reviewed = reviewBody(body, admitter, options);
      metrics.countRequest(reviewed?.result ?? 'refused', secondsSince(began));
      if (!reviewed) return [400, 'the body must be an AdmissionReview with a request, as JSON\n'];
      if (reviewed.result === 'error') onError(reviewed.error);
      return [200, JSON.stringify(reviewed.review), 'application/json'];
    },
    onRefused: (began) => metrics.countRequest('refused', secondsSince(began)),
  };
}

function contextOf(keyPair: KeyPair): SecureContext {
  return createSecureContext({ ...keyPair, honorCipherOrder: true, secureOptions: constants.SSL_OP_NO_RENEGOTIATION });
}
