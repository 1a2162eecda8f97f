import { X509Certificate } from 'node:crypto';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { registerProcessMetrics } from '../telemetry/process-metrics.js';
import { RESULTS } from './review.js';

const ALL_RESULTS = [...RESULTS, 'refused'] as const;

export class WebhookMetrics {
  readonly #registry = new Registry();
  readonly #requests = new Counter({
    name: 'nsprobe_webhook_requests_total',
    help: 'Admission requests, by result.',
    labelNames: ['result'],
    registers: [this.#registry],
  });
  readonly #duration = new Histogram({
    name: 'nsprobe_webhook_duration_seconds',
    help: 'How long admission requests took.',
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1],
    registers: [this.#registry],
  });
  readonly #expiry = new Gauge({
    name: 'nsprobe_webhook_certificate_expiry_timestamp_seconds',
    help: 'When the certificate in use expires.',
    registers: [this.#registry],
  });

  constructor() {
    // A counter that first appears at 1 shows no increase.
    for (const result of ALL_RESULTS) this.#requests.inc({ result }, 0);
    registerProcessMetrics(this.#registry);
  }

  get contentType(): string {
    return this.#registry.contentType;
  }

  render(): Promise<string> {
    return this.#registry.metrics();
  }

  countRequest(result: (typeof ALL_RESULTS)[number], seconds: number): void {
    this.#requests.inc({ result });
    this.#duration.observe(seconds);
  }

  setCertificate(pem: string): void {
    this.#expiry.set(Date.parse(new X509Certificate(pem).validTo) / 1000);
  }
}
