// Writes DER and PEM by hand, for keys that no tool would make.

/** A value with this tag, around these contents. */
export function der(tag: number, ...contents: Buffer[]): Buffer {
  const body = Buffer.concat(contents);
  if (body.length < 128) return Buffer.concat([Buffer.of(tag, body.length), body]);
  const length = body.length < 256 ? [0x81, body.length] : [0x82, body.length >> 8, body.length & 0xff];
  return Buffer.concat([Buffer.of(tag, ...length), body]);
}

export const sequence = (...contents: Buffer[]) => der(0x30, ...contents);
export const octets = (...contents: Buffer[]) => der(0x04, ...contents);
export const oid = (hex: string) => der(0x06, Buffer.from(hex, 'hex'));
export const smallInteger = (value: number) => der(0x02, Buffer.of(value));
/** Odd and positive. A smaller `fill` gives a smaller number. */
export const hugeInteger = (bytes: number, fill = 0x7b) => der(0x02, Buffer.alloc(bytes, fill));

export function pem(label: string, bytes: Buffer): string {
  const lines = bytes.toString('base64').replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
}

export const DSA_OID = oid('2a8648ce380401');

/** PKCS #8 leaves a DSA key's public half out, so a parser works it out, in time that is cubic in `bytes`. */
export function oversizedDsaKey(bytes = 16_200): Buffer {
  const parameters = sequence(hugeInteger(bytes), hugeInteger(32), smallInteger(3));
  return sequence(smallInteger(0), sequence(DSA_OID, parameters), octets(hugeInteger(bytes, 0x55)));
}
