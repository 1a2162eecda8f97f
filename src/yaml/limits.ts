const MIB = 2 ** 20;

/** Past these, input is refused before it costs much. */
export const MANIFEST_LIMITS = {
  fileBytes: 32 * MIB,
  /** Memory follows this, since one document is parsed at a time. */
  documentLength: 16 * MIB,
  depth: 200,
  /** For a whole file, besides one for each of its characters. */
  valuesFromAliases: 200_000,
} as const;

export function inMib(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
