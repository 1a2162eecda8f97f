import type { Handler, Prober, Target } from './types.js';

type Prepare<H extends Handler> = (handler: H, target: Target) => Promise<Prober>;

/** One row for each kind of probe. Each is loaded when it is first used. */
const PROBERS: { [Kind in Handler['kind']]: Prepare<Extract<Handler, { kind: Kind }>> } = {
  httpGet: async (handler, target) => (await import('./http/prober.js')).httpProber(handler, target),
  tcpSocket: async (handler, target) => (await import('./tcp.js')).tcpProber(handler, target),
  grpc: async (handler, target) => (await import('./grpc/prober.js')).grpcProber(handler, target),
};

/** Does once all that a probe's attempts have in common. */
export function prepare(handler: Handler, target: Target): Promise<Prober> {
  return (PROBERS[handler.kind] as Prepare<Handler>)(handler, target);
}
