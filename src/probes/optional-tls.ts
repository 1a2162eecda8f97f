import type { Connection } from '../net/connection.js';
import type { Attempt } from './attempt.js';
import type { Secrets } from './secrets.js';
import type { Handshake } from './tls.js';
import type { Target, Tls } from './types.js';

/** Gives a function that connects and runs `exchange`, over TLS if the probe asks for that. */
export async function withOptionalTls<T>(
  tls: Tls | undefined,
  { hostname }: Target,
  secrets: Secrets,
  exchange: (connection: Connection, attempt: Attempt) => Promise<T>,
  options: Pick<Handshake, 'protocols' | 'lingers'> = { lingers: true },
): Promise<(attempt: Attempt) => Promise<T>> {
  if (!tls) return (attempt) => exchange(attempt.connect(), attempt);
  const { identityOf, overTls } = await import('./tls.js');
  const handshake = { hostname, ...identityOf(tls, secrets), ...options };
  return (attempt) => overTls(attempt.connect(), attempt, handshake, (secure) => exchange(secure, attempt));
}
