import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { Misconfigured } from '../net/failure.js';
import { fullPath } from '../util/secrets-folder.js';
import { secretIn, type Secrets } from './secrets.js';
import type { ClientCertificate } from './types.js';

/** Signing cannot be interrupted, so a key's size bounds how long one pod holds up the others. */
const MAX_RSA_BITS = 4096;
/** Just above such a key's size in DER, so that none of its other numbers can be huge either. */
const MAX_KEY_BYTES = 2500;

/** The certificate and key as TLS takes them. No library's message is passed on, since it could quote a file. */
export function clientCertificate(
  { certFile, keyFile }: ClientCertificate,
  secrets: Secrets,
): { cert: Buffer; key: string | Buffer } {
  const cert = secretIn(secrets, certFile);
  const leaf = orMisconfigured(`${fullPath(certFile)} holds no certificate in PEM`, () => new X509Certificate(cert));
  const key = orMisconfigured(`${fullPath(keyFile)} holds no private key in PEM, or one with a passphrase`, () =>
    createPrivateKey(secretIn(secrets, keyFile)),
  );
  if (!isQuickToSignWith(key)) {
    throw new Misconfigured(`${fullPath(keyFile)} must hold an ECDSA or EdDSA key, or RSA up to ${MAX_RSA_BITS} bits`);
  }
  if (!leaf.checkPrivateKey(key)) {
    throw new Misconfigured(`${fullPath(keyFile)} is not the key of the first certificate in ${fullPath(certFile)}`);
  }
  return { cert, key: key.export({ type: 'pkcs8', format: 'pem' }) };
}

export function orMisconfigured<T>(message: string, read: () => T): T {
  try {
    return read();
  } catch {
    throw new Misconfigured(message);
  }
}

function isQuickToSignWith(key: KeyObject): boolean {
  const { asymmetricKeyType: type = '', asymmetricKeyDetails: details } = key;
  if (type === 'ec') return details?.namedCurve !== undefined;
  if (!type.startsWith('rsa')) return type.startsWith('ed');
  const bytes = key.export({ type: 'pkcs8', format: 'der' }).length;
  return (details?.modulusLength ?? Infinity) <= MAX_RSA_BITS && bytes <= MAX_KEY_BYTES;
}
