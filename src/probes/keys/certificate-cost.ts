// The parts of a certificate that can cost OpenSSL far more than their size. Each function throws at malformed bytes.
import { contentOf, type DerValue, fieldsOf, readValue, TAG } from './der.js';
import { quickTypeOf } from './key-cost.js';

const EXTENSIONS_TAG = 0xa3;
const CRL_DISTRIBUTION_POINTS = '551d1f';
const FULL_NAME_TAG = 0xa0;

/** What makes a certificate slow to parse, if anything does. It completes "the certificate ...". */
export function slowPartOf(certificate: DerValue): string | undefined {
  const [signed] = fieldsOf(certificate);
  const fields = fieldsOf(signed);
  if (!hasQuickPublicKey(fields)) return 'must be for an RSA or EdDSA key, or ECDSA on a named curve';
  if (extensionsIn(fields).some(namesRelativeCrl)) return 'must give its CRL distribution points by their full names';
  return undefined;
}

/** OpenSSL unpacks the key, and does not compute with it. So its type matters, and its size does not. */
function hasQuickPublicKey(fields: readonly DerValue[]): boolean {
  const hasVersion = fields[0]?.tag === TAG.firstOptional;
  // After the serial number, the signature's algorithm, the issuer, the validity and the subject.
  const [algorithm] = fieldsOf(fields[hasVersion ? 6 : 5]);
  return quickTypeOf(algorithm) !== undefined;
}

function extensionsIn(fields: readonly DerValue[]): DerValue[] {
  return fields.filter(({ tag }) => tag === EXTENSIONS_TAG).flatMap(({ content }) => fieldsOf(readValue(content)));
}

/** RFC 5280 advises against such a name. OpenSSL 3.0 copies the issuer's for each, which can come to 300 MiB. */
function namesRelativeCrl(extension: DerValue): boolean {
  const fields = fieldsOf(extension);
  if (contentOf(fields[0], TAG.oid).toString('hex') !== CRL_DISTRIBUTION_POINTS) return false;
  const points = fieldsOf(readValue(contentOf(fields.at(-1), TAG.octetString)));
  return points
    .flatMap(fieldsOf)
    .some(({ tag, content }) => tag === TAG.firstOptional && readValue(content).tag !== FULL_NAME_TAG);
}
