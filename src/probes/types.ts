import type { FailureKind } from '../net/failure.js';
import type { AcceptQueue, Endpoint, PodTransport } from '../net/pod-transport.js';
import type { Clock } from '../util/clock.js';

export interface Header {
  readonly name: string;
  readonly value: string;
  /** In place of `value`. This and every other file is a path relative to /run/nsprobe. */
  readonly valueFile?: string;
}

export interface ClientCertificate {
  readonly certFile: string;
  readonly keyFile: string;
}

export interface Tls {
  readonly client?: ClientCertificate;
  readonly serverName?: string;
}

export interface HttpHandler {
  readonly kind: 'httpGet';
  /** As the user wrote it. */
  readonly path: string;
  readonly scheme: 'HTTP' | 'HTTPS';
  readonly protocol: 'HTTP1' | 'HTTP2';
  readonly headers: readonly Header[];
  readonly basicAuth?: { readonly username: string; readonly passwordFile: string };
  readonly tls?: Tls;
  /** Inclusive ranges that pass, in place of 200-399. */
  readonly status?: readonly (readonly [from: number, to: number])[];
  readonly contains?: string | Buffer;
}

export interface TcpHandler {
  readonly kind: 'tcpSocket';
  readonly send?: string | Buffer;
  readonly contains?: string | Buffer;
  readonly tls?: Tls;
}

export interface GrpcHandler {
  readonly kind: 'grpc';
  readonly service: string;
  readonly tls?: Tls;
}

/** How much a database must show: any answer, that it accepts connections, or that it does its work. */
export type Check = 'alive' | 'ready' | 'serving';

export interface Login {
  readonly user: string;
  /** In place of `user`. */
  readonly userFile?: string;
  readonly passwordFile?: string;
}

export interface PostgresHandler extends Login {
  readonly kind: 'postgres';
  readonly check: Check;
  readonly database?: string;
}

export interface MysqlHandler extends Login {
  readonly kind: 'mysql';
  readonly check: Check;
}

export interface RedisHandler {
  readonly kind: 'redis';
  readonly check: Check;
  readonly username?: string;
  readonly passwordFile?: string;
  readonly tls?: Tls;
}

export interface MongodbHandler {
  readonly kind: 'mongodb';
  readonly role: 'any' | 'readable' | 'primary';
  readonly tls?: Tls;
}

export type Handler =
  HttpHandler | TcpHandler | GrpcHandler | PostgresHandler | MysqlHandler | RedisHandler | MongodbHandler;

/** One address of a probe. An attempt with `ipFamily: Both` has two targets. */
export interface Target {
  /** The host of the URL: the default Host header, and what a redirect must keep. An IP literal or `localhost`. */
  readonly hostname: string;
  readonly address: string;
  /** Tried when `address` refuses the connection: ::1 for `localhost`. */
  readonly fallbackAddress?: string;
  readonly port: number;
}

/** Hears what an attempt costs the agent. */
export interface CostMeter {
  addCpu(ms: number): void;
  /**
   * Bytes sent, and bytes received that did not complete a reply: an attempt's memory follows these.
   * If it returns false, the attempt rejects with an OverBudget.
   */
  addBytes(count: number): boolean;
  /** Memory for what is prepared for this attempt alone. It returns false in the same way. */
  reserve(bytes: number): boolean;
}

export interface AttemptContext {
  readonly transport: PodTransport;
  readonly timeoutMs: number;
  /** Ends the attempt, which then rejects with the signal's reason. */
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly meter: CostMeter;
  /** Called before the pod's bytes are handled, so that a crash or a freeze can be traced to it. */
  readonly onHandling?: () => void;
  /** Hears the app's own words, after TLS and HTTP's framing, for a person who is debugging. */
  readonly onReply?: (piece: Buffer) => void;
}

export type Verdict =
  /** `appMs` is how much of the timeout the app used, without any time in which it waited for nsprobe. */
  | { readonly ok: true; readonly endpoint: Endpoint; readonly detail: string; readonly appMs: number }
  | {
      readonly ok: false;
      readonly endpoint: Endpoint;
      readonly kind: FailureKind;
      /** The same words for the same cause, without the address, a timing, a header value or the app's own text. */
      readonly detail: string;
      readonly acceptQueue?: AcceptQueue | undefined;
    };

/** Runs one attempt. It rejects if there is no verdict on the pod, and leaves no socket or timer behind. */
export type Prober = (context: AttemptContext) => Promise<Verdict>;
