import fc from 'fast-check';
import { expect, it } from 'vitest';
import { JsonLineReader, JsonListReader } from '../../../src/util/json-stream.js';

const SEEDED = { seed: 1, numRuns: 500 };
const TOO_LARGE = Symbol('too large');

const awkwardText = fc.string({ unit: fc.constantFrom('"', '\\', '{', '}', '[', ']', ',', '\n', '€', '😀', 'a') });
const item = fc.dictionary(awkwardText, fc.oneof(awkwardText, fc.jsonValue({ maxDepth: 3 })), { maxKeys: 4 });
const items = fc.array(item, { maxLength: 6 });
const chunkSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
const maxBytes = fc.integer({ min: 200, max: 400 });

function read<Reader extends JsonLineReader | JsonListReader>(
  Reader: new (...args: ConstructorParameters<typeof JsonListReader>) => Reader,
  text: string,
  sizes: number[],
  maxBytes = Infinity,
) {
  const values: unknown[] = [];
  const reader = new Reader({
    maxBytes,
    onValue: (value) => values.push(value),
    onTooLarge: () => values.push(TOO_LARGE),
  });
  const bytes = Buffer.from(text);
  for (let at = 0, turn = 0; at < bytes.length; turn++)
    reader.write(bytes.subarray(at, (at += sizes[turn % sizes.length]!)));
  return { reader, values };
}

const expected = (values: unknown[], maxBytes: number) =>
  values
    .map((value) => JSON.stringify(value))
    .map((text) => (Buffer.byteLength(text) > maxBytes ? TOO_LARGE : (JSON.parse(text) as unknown)));

it('reads the lines within the limit, however the bytes are split', () => {
  const property = fc.property(items, chunkSizes, maxBytes, (values, sizes, max) => {
    const text = values.map((value) => `${JSON.stringify(value)}\n`).join('');
    expect(read(JsonLineReader, text, sizes, max).values).toEqual(expected(values, max));
  });
  fc.assert(property, SEEDED);
});

it("reads a list's items within the limit, however the bytes are split", () => {
  const property = fc.property(items, chunkSizes, maxBytes, (values, sizes, max) => {
    expect(read(JsonListReader, JSON.stringify({ items: values }), sizes, max).values).toEqual(expected(values, max));
  });
  fc.assert(property, SEEDED);
});

it("keeps a list's other fields apart, before or after the items and with any spacing", () => {
  const property = fc.property(items, item, chunkSizes, fc.nat(2), (values, other, sizes, indent) => {
    const text = JSON.stringify({ before: other, items: values, after: other }, null, indent);
    const { reader, values: got } = read(JsonListReader, text, sizes);
    const [parsed] = expected([other], Infinity);
    expect(got).toEqual(expected(values, Infinity));
    expect(reader.end()).toMatchObject({ before: parsed, after: parsed });
  });
  fc.assert(property, SEEDED);
});

it('refuses a list that is cut short anywhere', () => {
  const property = fc.property(items, chunkSizes, fc.nat(), (values, sizes, cut) => {
    const text = JSON.stringify({ metadata: {}, items: values });
    expect(() => read(JsonListReader, text.slice(0, cut % text.length), sizes).reader.end()).toThrow(SyntaxError);
  });
  fc.assert(property, SEEDED);
});
