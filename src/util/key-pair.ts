/** A server's certificate and its key, both as PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

/** For text that the cluster's operator gave. A tenant's is read by probes/keys/, within limits. */
export function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}
