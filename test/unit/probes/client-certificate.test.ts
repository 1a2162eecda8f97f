import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { afterAll, describe, expect, it } from 'vitest';
import { Misconfigured } from '../../../src/net/failure.js';
import { clientCertificate } from '../../../src/probes/client-certificate.js';
import { identityOf } from '../../../src/probes/tls.js';
import { Random } from '../../fuzz/random.js';
import { tool } from '../../support/cluster/tools/index.js';
import {
  der,
  DSA_OID,
  hugeInteger,
  octets,
  oid,
  oversizedDsaKey,
  pem,
  sequence,
  smallInteger,
} from '../../support/probes/der.js';
import { makeKeys } from '../../support/probes/keys.js';
import { run } from '../../support/run.js';

type Files = Record<'cert' | 'key', string>;

const client = { certFile: 'cert', keyFile: 'key' };
const [ec, rsa] = await Promise.all([makeKeys('ec'), makeKeys()]);
const folder = mkdtempSync(join(tmpdir(), 'nsprobe-keys-'));
afterAll(() => rmSync(folder, { recursive: true }));

const secretsOf = (files: Files) => new Map(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)]));
const fingerprints = (chain: string) =>
  chain.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)!.map((one) => {
    return new X509Certificate(one).fingerprint256;
  });

async function openssl(command: string): Promise<string> {
  return (await run([await tool('openssl'), ...command.split(' ')], { cwd: folder })).stdout;
}

async function selfSigned(newKey: string): Promise<Files> {
  const cert = await openssl(`req -x509 -newkey ${newKey} -nodes -days 1 -subj /CN=client -keyout key`);
  return { cert, key: readFileSync(join(folder, 'key'), 'utf8') };
}

/** `chain` is the certificates that must be sent, in plain PEM. */
function expectAccepted(files: Files, chain = files.cert): void {
  expect(identityOf({ client }, secretsOf(files)).secureContext).toBeDefined();
  const { cert, key } = clientCertificate(client, secretsOf(files));
  expect(fingerprints(String(cert))).toEqual(fingerprints(chain));
  expect(new X509Certificate(chain).checkPrivateKey(createPrivateKey(key))).toBe(true);
}

describe('takes', () => {
  it.each([
    'rsa:4096',
    'rsa:2048 -pkeyopt rsa_keygen_primes:3',
    'rsa-pss -pkeyopt rsa_keygen_bits:2048',
    'ed25519',
    'ed25519 -addext crlDistributionPoints=URI:http://ca.example/a.crl,URI:ldap://ca.example/b',
    'ed448',
    'ec -pkeyopt ec_paramgen_curve:brainpoolP256r1',
    ...['P-256', 'P-384', 'P-521'].flatMap((curve) => [
      `ec -pkeyopt ec_paramgen_curve:${curve}`,
      `ec -pkeyopt ec_paramgen_curve:${curve} -pkeyopt ec_param_enc:explicit`,
    ]),
  ])('a key made as %s', async (newKey) => {
    const files = await selfSigned(newKey);
    expectAccepted(files);
    if (/^(rsa:|ec )/.test(newKey)) expectAccepted({ ...files, key: await openssl('pkey -in key -traditional') });
  });

  it.each<[string, (text: string) => string]>([
    ['with CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['with a BOM', (text) => `\uFEFF${text}`],
    ['with no last newline', (text) => text.trimEnd()],
    ['with spaces at the ends of lines', (text) => text.replaceAll('\n', ' \t\n')],
    ['on one long line', (text) => text.replace(/(?<!-)\n(?!-)/g, '')],
    ['after an old one that is commented out', (text) => (rsa.key + rsa.cert).replace(/^(?=.)/gm, '# ') + text],
  ])('files saved %s', (_, save) => {
    expectAccepted({ cert: save(ec.cert), key: save(ec.key) }, ec.cert);
  });

  it('one file with the key before, among or after the certificates', () => {
    for (const text of [ec.key + ec.cert + rsa.cert, ec.cert + ec.key + rsa.cert, ec.cert + rsa.cert + ec.key]) {
      expectAccepted({ cert: text, key: text }, ec.cert + rsa.cert);
    }
  });

  it('a key after its EC PARAMETERS, and a certificate of version 1', async () => {
    const key = await openssl('ecparam -name prime256v1 -genkey');
    expect(key).toMatch(/^-----BEGIN EC PARAMETERS/);
    writeFileSync(join(folder, 'key'), key);
    await openssl('req -new -key key -subj /CN=client -out request');
    expectAccepted({ key, cert: await openssl('x509 -req -in request -signkey key') });
  });

  it('what openssl prints around a block, and a trusted certificate', async () => {
    writeFileSync(join(folder, 'both'), rsa.key + rsa.cert);
    await openssl('pkcs12 -export -in both -name client -passout pass: -out bundle');
    const bags = await openssl('pkcs12 -in bundle -passin pass: -nodes');
    expect(bags).toContain('Bag Attributes');
    expectAccepted({ cert: bags, key: bags }, rsa.cert);
    expectAccepted({ cert: await openssl('x509 -in both -text'), key: await openssl('pkey -in both -text') }, rsa.cert);
    expectAccepted({ ...rsa, cert: await openssl('x509 -in both -trustout -addtrust clientAuth') }, rsa.cert);
  });

  it('the certificate of each public authority, further on in a chain', () => {
    for (const authority of rootCertificates) expectAccepted({ ...ec, cert: ec.cert + authority });
  });

  it('32 certificates, and the first of several keys', () => {
    expectAccepted({ cert: ec.cert.repeat(32), key: ec.key + pem('PRIVATE KEY', oversizedDsaKey()) });
  });
});

describe('refuses at once', () => {
  const WRONG_KIND = 'key must hold an ECDSA or EdDSA key, or RSA up to 4096 bits';
  const NO_KEY = 'key holds no private key in PEM, or one with a passphrase';
  const [EC_OID, DH_OID, P256] = [oid('2a8648ce3d0201'), oid('2a864886f70d010301'), oid('2a8648ce3d030107')];
  const pkcs8 = (algorithm: Buffer, key: Buffer) =>
    pem('PRIVATE KEY', sequence(smallInteger(0), algorithm, octets(key)));

  /** The sizes in bytes of the modulus, the two exponents, and the five numbers that come from the primes. */
  const rsaKey = (...sizes: number[]) =>
    pem('RSA PRIVATE KEY', sequence(smallInteger(0), ...sizes.map((bytes) => hugeInteger(bytes))));

  /** A square root modulo 2^n + 1 is slow to find, and a packed point calls for one. */
  const slowCurve = sequence(
    smallInteger(1),
    sequence(oid('2a8648ce3d0101'), der(0x02, Buffer.of(1), Buffer.alloc(79), Buffer.of(1))),
    sequence(octets(Buffer.of(1)), octets(Buffer.of(1))),
    octets(Buffer.of(2), Buffer.alloc(80), Buffer.of(5)),
    hugeInteger(80),
  );
  const keyOnSlowCurve = sequence(smallInteger(1), octets(Buffer.of(7)), der(0xa0, slowCurve));

  const endlessKdf = sequence(oid('2a864886f70d01050c'), sequence(octets(Buffer.alloc(8)), hugeInteger(4)));
  const aes = sequence(oid('60864801650304012a'), octets(Buffer.alloc(16)));
  const encrypted = sequence(sequence(oid('2a864886f70d01050d'), sequence(endlessKdf, aes)), octets(Buffer.alloc(64)));

  function certificateFor(algorithm: Buffer, issuer = sequence(), ...extensions: Buffer[]): string {
    const signature = sequence(oid('2a8648ce3d040302'));
    const time = der(0x17, Buffer.from('260101000000Z'));
    const publicKey = sequence(algorithm, der(0x03, Buffer.of(0), smallInteger(5)));
    const head = [der(0xa0, smallInteger(2)), smallInteger(1), signature, issuer, sequence(time, time), sequence()];
    const signed = sequence(...head, publicKey, der(0xa3, sequence(...extensions)));
    return pem('CERTIFICATE', sequence(signed, signature, der(0x03, Buffer.of(0))));
  }

  const commonName = sequence(oid('550403'), der(0x0c, Buffer.from('a')));
  const longIssuer = sequence(...Array<Buffer>(1800).fill(der(0x31, commonName)));
  const relativePoints = sequence(...Array<Buffer>(1300).fill(sequence(der(0xa0, der(0xa1, commonName)))));
  const relativeCrls = sequence(oid('551d1f'), octets(relativePoints));

  function expectRefused(files: Files, message: string): void {
    const before = process.cpuUsage();
    expect(() => identityOf({ client }, secretsOf(files))).toThrow(message);
    // It takes a few milliseconds, where parsing the worst of these takes minutes.
    expect(process.cpuUsage(before).user / 1000).toBeLessThan(1000);
  }

  it.each([
    ['DSA of 44 KB', pem('PRIVATE KEY', oversizedDsaKey()), WRONG_KIND],
    ['DSA that is no larger than an RSA key', pem('PRIVATE KEY', oversizedDsaKey(1200)), WRONG_KIND],
    ['DSA before a good key', pem('PRIVATE KEY', oversizedDsaKey()) + ec.key, WRONG_KIND],
    ['DSA labelled as RSA', pem('RSA PRIVATE KEY', oversizedDsaKey(1200)), NO_KEY],
    ['DSA labelled as EC', pem('EC PRIVATE KEY', oversizedDsaKey(1200)), NO_KEY],
    ['DSA labelled as encrypted', pem('ENCRYPTED PRIVATE KEY', oversizedDsaKey()), NO_KEY],
    ['DSA labelled as a public key', pem('PUBLIC KEY', oversizedDsaKey()), NO_KEY],
    ['traditional DSA', pem('DSA PRIVATE KEY', sequence(smallInteger(0), hugeInteger(256))), WRONG_KIND],
    ['DH', pkcs8(sequence(DH_OID, sequence(hugeInteger(1200), smallInteger(2))), hugeInteger(1200)), WRONG_KIND],
    ['X25519', String(generateKeyPairSync('x25519').privateKey.export({ type: 'pkcs8', format: 'pem' })), WRONG_KIND],
    ['RSA of 4103 bits', rsaKey(513, 3, 512, 256, 256, 256, 256, 256), WRONG_KIND],
    ['RSA with a huge public exponent', rsaKey(512, 1500, 8, 8, 8, 8, 8, 8), WRONG_KIND],
    ['RSA with a huge private exponent', rsaKey(512, 3, 1500, 8, 8, 8, 8, 8), WRONG_KIND],
    ['RSA with a prime above its modulus', rsaKey(64, 3, 64, 1100, 8, 1100, 8, 8), WRONG_KIND],
    ['a curve of its own', pem('EC PRIVATE KEY', keyOnSlowCurve), WRONG_KIND],
    ['a curve of its own in PKCS #8', pkcs8(sequence(EC_OID, slowCurve), keyOnSlowCurve), WRONG_KIND],
    ['a curve of its own behind a named one', pkcs8(sequence(EC_OID, P256), keyOnSlowCurve), WRONG_KIND],
    ['a passphrase with two billion rounds', pem('ENCRYPTED PRIVATE KEY', encrypted), NO_KEY],
    ['the same, labelled as plain', pem('PRIVATE KEY', encrypted), NO_KEY],
    ['a traditional passphrase', rsa.key.replace('\n', '\nProc-Type: 4,ENCRYPTED\nDEK-Info: DES-CBC,00\n\n'), NO_KEY],
    ['blocks that never end', '-----BEGIN PRIVATE KEY-----\n'.repeat(2300), NO_KEY],
  ])('as a key: %s', (_, key, message) => expectRefused({ ...ec, key }, message));

  it.each([
    ['a curve of its own', certificateFor(sequence(EC_OID, slowCurve)), 'certificate 1 in /run/nsprobe/cert must be'],
    ['the same, further on', ec.cert + certificateFor(sequence(EC_OID, slowCurve)), 'certificate 2 in'],
    ['DSA', ec.cert + certificateFor(sequence(DSA_OID, sequence(hugeInteger(30_000)))), 'certificate 2 in'],
    ['CRLs named after a long issuer', certificateFor(sequence(EC_OID, P256), longIssuer, relativeCrls), 'full names'],
    ['33 of them', ec.cert.repeat(33), 'holds 33 certificates, and may hold 32: keep only'],
    ['one that is cut short', ec.cert + rsa.cert.slice(0, 200), 'is not a chain of certificates'],
  ])('as a certificate: %s', (_, cert, message) => expectRefused({ ...ec, cert }, message));
});

it('takes or refuses a mangled file, and throws nothing else', () => {
  const random = new Random(20);
  const outcomes = new Set<string>();
  for (let round = 0; round < 600; round++) {
    const [files, name] = [random.pick([ec, rsa]), random.pick(['cert', 'key'] as const)];
    const [, label, base64] = /BEGIN ([A-Z ]+)-----([^-]+)/.exec(files[name])!;
    const bytes = Buffer.from(base64!, 'base64');
    bytes[random.below(Math.min(bytes.length, 200))] = random.below(256);
    try {
      identityOf({ client }, secretsOf({ ...files, [name]: pem(label!, bytes) }));
      outcomes.add('taken');
    } catch (error) {
      expect(error).toBeInstanceOf(Misconfigured);
      outcomes.add('refused');
    }
  }
  expect([...outcomes].sort()).toEqual(['refused', 'taken']);
});
