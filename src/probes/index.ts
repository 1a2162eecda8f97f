import { tcpProber } from './tcp.js';
import type { Handler, Prober, Target } from './types.js';

/** Does once all that attempts have in common, and loads only the protocols that this probe speaks. */
export async function prepare(handler: Handler, target: Target): Promise<Prober> {
  switch (handler.kind) {
    case 'tcpSocket':
      return tcpProber(handler, target);
    case 'httpGet':
      return (await import('./http/prober.js')).httpProber(handler, target);
    case 'grpc':
      return (await import('./grpc/prober.js')).grpcProber(handler, target);
  }
}
