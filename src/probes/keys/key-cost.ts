// Whether a key is of a type and size that OpenSSL parses and signs with quickly, as told by its bytes alone. Neither
// can be interrupted, so this bounds how long one pod holds up the others. Each function throws at malformed bytes.
import { bitsOf, contentOf, type DerValue, fieldsOf, readValue, TAG } from './der.js';
import type { PemBlock } from './pem.js';

export const MAX_RSA_BITS = 4096;
const MAX_RSA_EXPONENT_BITS = 256;
/** Each prime is about half of the modulus. */
const MAX_RSA_PRIME_BITS = MAX_RSA_BITS / 2 + 256;
/** Just above the largest RSA key. */
const MAX_KEY_BYTES = 2600;
/** Just above P-521, written out. */
const MAX_CURVE_BYTES = 512;

type KeyType = 'RSA' | 'EC' | 'EdDSA';

/** By object identifier, in hex. */
const KEY_TYPES = new Map<string, KeyType>([
  ['2a864886f70d010101', 'RSA'],
  ['2a864886f70d01010a', 'RSA'], // RSA-PSS
  ['2a8648ce3d0201', 'EC'],
  ['2b6570', 'EdDSA'], // Ed25519
  ['2b6571', 'EdDSA'], // Ed448
]);

const PRIME_FIELD = '2a8648ce3d0101';
/** Of P-256, P-384 and P-521. With a prime of a pod's choosing, unpacking one point can take seconds. */
const USUAL_PRIMES = [
  2n ** 256n - 2n ** 224n + 2n ** 192n + 2n ** 96n - 1n,
  2n ** 384n - 2n ** 128n - 2n ** 96n + 2n ** 32n - 1n,
  2n ** 521n - 1n,
];

export function isQuickPrivateKey({ label, der }: PemBlock): boolean {
  if (der.length > MAX_KEY_BYTES) return false;
  if (label === 'RSA PRIVATE KEY') return isQuickRsaKey(der);
  if (label === 'EC PRIVATE KEY') return isQuickEcKey(der);
  return label === 'PRIVATE KEY' && isQuickPkcs8Key(der);
}

function isQuickPkcs8Key(der: Buffer): boolean {
  const [, algorithm, wrapped] = fieldsOf(readValue(der));
  const type = quickTypeOf(algorithm);
  const key = contentOf(wrapped, TAG.octetString);
  if (type === 'RSA') return isQuickRsaKey(key);
  if (type === 'EC') return isQuickEcKey(key);
  return type === 'EdDSA';
}

/** Undefined for any other type, and for a curve that could be slow. */
export function quickTypeOf(algorithm: DerValue | undefined): KeyType | undefined {
  const [identifier, parameters] = fieldsOf(algorithm);
  const type = KEY_TYPES.get(contentOf(identifier, TAG.oid).toString('hex'));
  return type === 'EC' && !isQuickCurve(parameters) ? undefined : type;
}

/** Signing uses each of these numbers, and nothing ties their sizes to that of the modulus. */
function isQuickRsaKey(der: Buffer): boolean {
  const [, modulus, publicExponent, privateExponent, ...others] = fieldsOf(readValue(der));
  const ofPrimes = others.flatMap((field) => (field.tag === TAG.sequence ? fieldsOf(field).flatMap(fieldsOf) : field));
  return (
    bitsOf(modulus) <= MAX_RSA_BITS &&
    bitsOf(publicExponent) <= MAX_RSA_EXPONENT_BITS &&
    bitsOf(privateExponent) <= MAX_RSA_BITS &&
    ofPrimes.every((number) => bitsOf(number) <= MAX_RSA_PRIME_BITS)
  );
}

/** Inside PKCS #8 it need not name its curve again, but if it does, that one is used. */
function isQuickEcKey(der: Buffer): boolean {
  const [version, secret, ...optional] = fieldsOf(readValue(der));
  // OpenSSL goes by the shape and not by the label, and no other type of key begins with these two.
  contentOf(version, TAG.integer);
  contentOf(secret, TAG.octetString);
  return optional.every(({ tag, content }) => tag !== TAG.firstOptional || isQuickCurve(readValue(content)));
}

/** A curve is named, or else written out, as LibreSSL does by default. */
function isQuickCurve(curve: DerValue | undefined): boolean {
  if (!curve || curve.whole.length > MAX_CURVE_BYTES) return false;
  if (curve.tag === TAG.oid) return true;
  const [, field] = fieldsOf(curve);
  const [fieldType, prime] = fieldsOf(field);
  if (contentOf(fieldType, TAG.oid).toString('hex') !== PRIME_FIELD) return false;
  return USUAL_PRIMES.includes(BigInt(`0x${contentOf(prime, TAG.integer).toString('hex')}`));
}
