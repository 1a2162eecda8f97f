import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import type { Clock } from '../util/clock.js';
import { certificatesIn, type KeyPair } from '../util/key-pair.js';

const POLL_MS = 2000;

export interface CertificateFiles {
  readonly tlsCertFile: string;
  readonly tlsKeyFile: string;
  /** The name by which the API server calls the webhook. */
  readonly tlsServerName?: string;
  /** What the API server trusts: PEM, as base64. */
  readonly caBundle?: string;
}

/** Rejects unless the two belong together, and fit the name and the bundle. */
export async function readKeyPair(files: CertificateFiles): Promise<KeyPair> {
  const { tlsCertFile, tlsKeyFile, tlsServerName, caBundle } = files;
  const [cert, key] = await Promise.all([readFile(tlsCertFile, 'utf8'), readFile(tlsKeyFile, 'utf8')]);
  if (!cert || !key) throw new Error('a file is empty');
  createSecureContext({ cert, key });
  if (tlsServerName && !new X509Certificate(cert).checkHost(tlsServerName, { subject: 'never' })) {
    throw new Error(`its subjectAltName lacks the DNS name ${tlsServerName}`);
  }
  if (caBundle && !isTrusted(cert, Buffer.from(caBundle, 'base64').toString())) {
    throw new Error('no certificate in the CA bundle has signed it');
  }
  return { cert, key };
}

/** Enough to catch the wrong CA. The API server does the whole check. */
function isTrusted(chain: string, bundle: string): boolean {
  const parse = (pem: string): X509Certificate[] => certificatesIn(pem).map((text) => new X509Certificate(text));
  const trusted = parse(bundle);
  return parse(chain).some((own) => trusted.some((ca) => own.raw.equals(ca.raw) || own.verify(ca.publicKey)));
}

/** Polls, because kubelet renews a Secret's volume by swapping a link, which a watch on the file does not see. */
export function followKeyPair(
  files: CertificateFiles,
  first: KeyPair,
  clock: Clock,
  listener: { onRenewed(pair: KeyPair): void; onError(error: unknown): void },
): void {
  let current = first;
  const poll = async (): Promise<void> => {
    try {
      const pair = await readKeyPair(files);
      if (pair.cert !== current.cert) listener.onRenewed((current = pair));
    } catch (error) {
      listener.onError(error);
    }
    clock.after(POLL_MS, () => void poll());
  };
  clock.after(POLL_MS, () => void poll());
}
