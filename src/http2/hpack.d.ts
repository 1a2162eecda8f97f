// The package has no types. Each of these calls throws on input that is malformed or cut short.
declare module 'hpack.js' {
  namespace hpack {
    interface Decoder {
      readonly buffer: { peekUInt8(): number; skip(bytes: number): void };
      push(bytes: Buffer): void;
      isEmpty(): boolean;
      decodeBit(): number;
      decodeInt(): number;
      decodeStr(): Uint8Array | number[];
    }

    interface Table {
      readonly size: number;
      lookup(index: number): { name: string; value: string };
      add(name: string, value: string, nameBytes: number, valueBytes: number): void;
      updateSize(bytes: number): void;
    }

    const decoder: { create(): Decoder };
    const table: { create(options: { maxSize: number }): Table };
  }
  export default hpack;
}
