import { constants } from 'node:crypto';
import { isIP, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect, createSecureContext, type TLSSocket } from 'node:tls';
import type { Attempt } from './attempt.js';
import { Failure } from './failure.js';
import { metered } from './metered.js';

/** Go's versions and cipher suites. Nothing is verified, so no root is loaded and no key is too weak. */
const secureContext = createSecureContext({
  ca: [],
  minVersion: 'TLSv1.2',
  ciphers: [
    'TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256',
    'ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1:@SECLEVEL=0',
  ].join(':'),
  secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT | constants.SSL_OP_NO_RENEGOTIATION,
});

/** Shakes hands as kubelet does, verifying nothing, and then runs `use`. */
export function overTls<T>(
  socket: Socket,
  attempt: Attempt,
  hostname: string,
  offered: string[],
  use: (secure: TLSSocket) => Promise<T>,
): Promise<T> {
  return metered(socket, async (stream) => {
    attempt.waitingFor = 'the TLS handshake';
    const secure = connect({
      socket: stream,
      secureContext,
      rejectUnauthorized: false,
      ALPNProtocols: offered,
      servername: isIP(hostname) ? undefined : hostname,
    });
    let alert: Failure | undefined;
    secure.on('error', (error: NodeJS.ErrnoException) => {
      alert ??= explain(error);
      secure.destroy();
    });
    try {
      await new Promise((resolve, reject) => {
        secure.once('secureConnect', resolve);
        secure.once('close', () => reject(new Failure('the connection closed during the TLS handshake')));
      });
      attempt.waitingFor = 'a reply';
      const result = await use(secure);
      // Servers log a connection that ends without close_notify.
      secure.end();
      await nextTurn();
      return result;
    } catch (error) {
      throw alert ?? error;
    }
  });
}

/** The codes are OpenSSL's own words, not the server's. */
function explain({ code }: NodeJS.ErrnoException): Failure | undefined {
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER' || code === 'ERR_SSL_PACKET_LENGTH_TOO_LONG') {
    return new Failure('the server does not speak TLS');
  }
  return code?.startsWith('ERR_SSL_') ? new Failure(`TLS failed (${code})`) : undefined;
}
