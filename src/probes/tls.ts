import { constants } from 'node:crypto';
import { isIP } from 'node:net';
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect, createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { type Connection, type Reader, StreamConnection } from '../net/connection.js';
import { Failure } from '../net/failure.js';
import { fullPath } from '../util/secrets-folder.js';
import type { Attempt } from './attempt.js';
import { clientCertificate, orMisconfigured } from './client-certificate.js';
import type { Secrets } from './secrets.js';
import type { Tls } from './types.js';

/** Go's versions and cipher suites. Nothing is verified, so no root is loaded and no key is too weak. */
const OPTIONS: SecureContextOptions = {
  ca: [],
  minVersion: 'TLSv1.2',
  ciphers: [
    'TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256',
    'ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1:@SECLEVEL=0',
  ].join(':'),
  secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT | constants.SSL_OP_NO_RENEGOTIATION,
};
const ANONYMOUS = createSecureContext(OPTIONS);

/** What a probe's `tls` adds to a handshake. */
export interface Identity {
  readonly serverName?: string;
  /** Holds the client certificate. */
  readonly secureContext?: SecureContext;
}

export interface Handshake extends Identity {
  readonly hostname: string;
  readonly protocols?: string[];
  /** Wait a moment for the server's goodbye. */
  readonly lingers?: boolean;
}

/** Throws a Misconfigured if the files are not a certificate and its key. */
export function identityOf({ client, serverName }: Tls, secrets: Secrets): Identity {
  if (!client) return { serverName };
  const keys = clientCertificate(client, secrets);
  const unusable = `${fullPath(client.certFile)} is not a chain of certificates in PEM`;
  return { serverName, secureContext: orMisconfigured(unusable, () => createSecureContext({ ...OPTIONS, ...keys })) };
}

/** Shakes hands as kubelet does, verifying nothing, and then runs `use` with the protocol that the server chose. */
export async function overTls<T>(
  plain: Connection,
  attempt: Attempt,
  { hostname, protocols, serverName = hostname, secureContext = ANONYMOUS, lingers }: Handshake,
  use: (secure: Connection, protocol: string | undefined) => Promise<T>,
): Promise<T> {
  attempt.waitFor('the TLS handshake');
  // TLS needs a stream. This one is fed by a reader, so the CPU of a flood of records is measured.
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
    servername: isIP(serverName) ? undefined : serverName,
  });
  const secure = new StreamConnection(socket);
  const closed = new Promise((resolve) => socket.once('close', resolve));
  let alert: Failure | undefined;

  const handshake = new Promise<void>((resolve, reject) => {
    const fail = (error: Error): void => {
      reject(error);
      secure.interrupt(error);
    };
    const onClose = (): void => reject(new Failure('the connection closed during the TLS handshake', 'hung-up'));
    socket.once('close', onClose);
    socket.once('secureConnect', () => {
      socket.off('close', onClose);
      resolve();
    });
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const failure = explain(error);
      if (failure) fail(failure);
      if (error.code?.includes('_ALERT_')) alert = failure;
      socket.destroy();
    });
    plain.read(feeding(records)).catch((error: unknown) => fail(error as Error));
  });
  try {
    await handshake;
    attempt.waitFor('a reply');
    const result = await use(secure, socket.alpnProtocol || undefined);
    // Servers log a connection that ends without close_notify.
    socket.end();
    if (lingers) socket.resume();
    await (lingers ? attempt.linger(closed) : nextTurn());
    // In TLS 1.3, a server rejects a client's certificate only after the client has finished its handshake.
    if (lingers && alert && socket.bytesRead === 0) throw alert;
    return result;
  } finally {
    secure.close();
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
  if (code === 'ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED') {
    return new Failure('the server wants a client certificate: set tls.certFile and tls.keyFile');
  }
  return code?.startsWith('ERR_SSL_') ? new Failure(`TLS failed (${code})`) : undefined;
}
