import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import type { Clock } from '../util/clock.js';

const POLL_MS = 2000;

export interface CertificateFiles {
  readonly tlsCertFile: string;
  readonly tlsKeyFile: string;
}

export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

/** Rejects unless the two belong together. */
export async function readKeyPair({ tlsCertFile, tlsKeyFile }: CertificateFiles): Promise<KeyPair> {
  const [cert, key] = await Promise.all([readFile(tlsCertFile, 'utf8'), readFile(tlsKeyFile, 'utf8')]);
  if (!cert || !key) throw new Error('a file is empty');
  createSecureContext({ cert, key });
  return { cert, key };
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
