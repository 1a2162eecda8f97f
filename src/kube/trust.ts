import { X509Certificate } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';

/** TLS options with which Node.js accepts the API servers that kubectl accepts. */
export const TRUST_OPTIONS = {
  // The cluster's CA may be an intermediate, whose root the cluster does not hand out.
  allowPartialTrustChain: true,
  checkServerIdentity: checkIdentity,
};

/** Some releases of Node.js take an IPv6 address for a DNS name, and so match it with no certificate. */
function checkIdentity(host: string, certificate: PeerCertificate): Error | undefined {
  if (isIPv6(host) && new X509Certificate(certificate.raw).checkIP(host) !== undefined) return undefined;
  return checkServerIdentity(host, certificate);
}
