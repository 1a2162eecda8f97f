import { constants } from 'node:crypto';
import { isIP } from 'node:net';
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect, createSecureContext } from 'node:tls';
import type { Attempt } from './attempt.js';
import { type Connection, type Reader, StreamConnection } from './connection.js';
import { Failure } from './failure.js';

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

/** Shakes hands as kubelet does, verifying nothing, and then runs `use` with the protocol that the server chose. */
export async function overTls<T>(
  plain: Connection,
  attempt: Attempt,
  { hostname, protocols }: { hostname: string; protocols: string[] },
  use: (secure: Connection, protocol: string | undefined) => Promise<T>,
): Promise<T> {
  attempt.waitingFor = 'the TLS handshake';
  // Given the socket itself, TLS would read it in native code, where a flood of records would burn CPU unseen.
  const records = new Duplex({
    read: () => undefined,
    write: (chunk: Buffer, _, done) => {
      plain.write(chunk);
      done();
    },
  });
  const socket = connect({
    socket: records,
    secureContext,
    rejectUnauthorized: false,
    ALPNProtocols: protocols,
    servername: isIP(hostname) ? undefined : hostname,
  });
  const secure = new StreamConnection(socket);

  const handshake = new Promise((resolve, reject) => {
    const fail = (error: Error): void => {
      reject(error);
      secure.interrupt(error);
    };
    socket.once('secureConnect', resolve);
    socket.once('close', () => reject(new Failure('the connection closed during the TLS handshake', 'hung-up')));
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const failure = explain(error);
      if (failure) fail(failure);
      socket.destroy();
    });
    plain.read(feeding(records)).catch((error: unknown) => fail(error as Error));
  });
  try {
    await handshake;
    attempt.waitingFor = 'a reply';
    const result = await use(secure, socket.alpnProtocol || undefined);
    // Servers log a connection that ends without close_notify.
    socket.end();
    await nextTurn();
    return result;
  } finally {
    socket.destroy();
  }
}

function feeding(records: Duplex): Reader {
  records.on('error', () => undefined);
  return {
    onData: (chunk) => {
      records.push(chunk);
      return true;
    },
    onEnd: () => {
      records.push(null);
      // What has arrived is still on its way up through the layers.
      setImmediate(() => records.destroy());
    },
  };
}

/** The codes are OpenSSL's own words, not the server's. */
function explain({ code }: NodeJS.ErrnoException): Failure | undefined {
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER' || code === 'ERR_SSL_PACKET_LENGTH_TOO_LONG') {
    return new Failure('the server does not speak TLS');
  }
  return code?.startsWith('ERR_SSL_') ? new Failure(`TLS failed (${code})`) : undefined;
}
