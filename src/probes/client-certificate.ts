import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { Misconfigured } from '../net/failure.js';
import { fullPath } from '../util/secrets-folder.js';
import { slowPartOf } from './keys/certificate-cost.js';
import { readValue } from './keys/der.js';
import { isQuickPrivateKey, MAX_RSA_BITS } from './keys/key-cost.js';
import { pemBlocksIn, toPem } from './keys/pem.js';
import { secretIn, type Secrets } from './secrets.js';
import type { ClientCertificate } from './types.js';

/** Parsing each can take a millisecond, and hundreds would fit in a file. */
const MAX_CERTIFICATES = 32;
const CERTIFICATE_LABELS = ['CERTIFICATE', 'X509 CERTIFICATE', 'TRUSTED CERTIFICATE'];

/**
 * The certificate and key as TLS takes them. OpenSSL can take minutes to parse a key, so it sees nothing of a file
 * that has not been checked. No library's message is passed on, since it could quote a file.
 */
export function clientCertificate(
  { certFile, keyFile }: ClientCertificate,
  secrets: Secrets,
): { cert: Buffer; key: string | Buffer } {
  const [certPath, keyPath] = [fullPath(certFile), fullPath(keyFile)];
  const cert = chainIn(secretIn(secrets, certFile), certPath);
  const leaf = orMisconfigured(notAChain(certPath), () => new X509Certificate(cert));
  const key = privateKeyIn(secretIn(secrets, keyFile), keyPath);
  if (!leaf.checkPrivateKey(key)) {
    throw new Misconfigured(`${keyPath} is not the key of the first certificate in ${certPath}`);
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

/** The file's certificates in PEM, and nothing else of it. */
function chainIn(file: Buffer, path: string): Buffer {
  const blocks = pemBlocksIn(file).filter(({ label }) => CERTIFICATE_LABELS.includes(label));
  if (blocks.length === 0) throw new Misconfigured(`${path} holds no certificate in PEM`);
  if (blocks.length > MAX_CERTIFICATES) {
    throw new Misconfigured(
      `${path} holds ${blocks.length} certificates, and may hold ${MAX_CERTIFICATES}: ` +
        "keep only the client's own and its intermediates",
    );
  }
  const checked = blocks.map(({ der }, index) => {
    // This leaves out the settings that follow a trusted certificate.
    const certificate = orMisconfigured(notAChain(path), () => readValue(der));
    const slowPart = orMisconfigured(notAChain(path), () => slowPartOf(certificate));
    if (slowPart) throw new Misconfigured(`certificate ${index + 1} in ${path} ${slowPart}: replace it`);
    return toPem({ label: 'CERTIFICATE', der: certificate.whole });
  });
  return Buffer.from(checked.join(''));
}

/** As in OpenSSL, the first key in the file is the one. */
function privateKeyIn(file: Buffer, path: string): KeyObject {
  const noKey = `${path} holds no private key in PEM, or one with a passphrase`;
  const wrongKind = `${path} must hold an ECDSA or EdDSA key, or RSA up to ${MAX_RSA_BITS} bits`;
  const block = pemBlocksIn(file).find(({ label }) => label.endsWith('PRIVATE KEY'));
  if (!block?.der.length || block.label === 'ENCRYPTED PRIVATE KEY') throw new Misconfigured(noKey);
  if (!orMisconfigured(noKey, () => isQuickPrivateKey(block))) throw new Misconfigured(wrongKind);

  const key = orMisconfigured(noKey, () => createPrivateKey(toPem(block)));
  const isOnUnknownCurve = key.asymmetricKeyType === 'ec' && key.asymmetricKeyDetails?.namedCurve === undefined;
  if (isOnUnknownCurve) throw new Misconfigured(wrongKind);
  return key;
}

function notAChain(path: string): string {
  return `${path} is not a chain of certificates in PEM`;
}
