import type { PodTransport, Endpoint } from '../pod-transport.js';

export interface Header {
  readonly name: string;
  readonly value: string;
}

export interface HttpHandler {
  readonly kind: 'httpGet';
  /** As the user wrote it. */
  readonly path: string;
  readonly scheme: 'HTTP' | 'HTTPS';
  readonly protocol: 'HTTP1' | 'HTTP2';
  readonly headers: readonly Header[];
  /** Inclusive ranges that pass, in place of 200-399. */
  readonly status?: readonly (readonly [from: number, to: number])[];
  readonly contains?: string;
}

export interface TcpHandler {
  readonly kind: 'tcpSocket';
  readonly send?: string;
  readonly contains?: string;
}

export interface GrpcHandler {
  readonly kind: 'grpc';
  readonly service: string;
  readonly tls: boolean;
}

export type Handler = HttpHandler | TcpHandler | GrpcHandler;

/** One address of a probe. An attempt with `ipFamily: Both` has two targets. */
export interface Target {
  /** The host of the URL: the default Host header, and what a redirect must keep. An IP literal or `localhost`. */
  readonly hostname: string;
  readonly address: string;
  /** Tried when `address` refuses the connection: ::1 for `localhost`. */
  readonly fallbackAddress?: string;
  readonly port: number;
}

export interface AttemptContext {
  readonly dialer: PodTransport;
  readonly timeoutMs: number;
  /** Milliseconds on a clock that stands still while the agent itself is held up. The timeout is measured on it. */
  readonly clock: () => number;
}

export type Verdict =
  | { readonly ok: true; readonly endpoint: Endpoint; readonly detail: string }
  | {
      readonly ok: false;
      readonly endpoint: Endpoint;
      /** `refused` only when the app saw nothing of this attempt. */
      readonly kind: 'refused' | 'timeout' | 'other';
      /** The same words for the same cause, without the address, a timing, a header value or the app's own text. */
      readonly detail: string;
    };

/** Runs one attempt. It rejects only for the agent's own trouble, and leaves no socket or timer behind. */
export type Prober = (context: AttemptContext) => Promise<Verdict>;
