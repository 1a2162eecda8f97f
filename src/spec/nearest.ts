/** The candidate that is fewest edits from `word`, ignoring case, if it is within `maxEdits`. */
export function nearest(word: string, candidates: Iterable<string>, maxEdits = Infinity): string | undefined {
  let best: string | undefined;
  let bound = maxEdits;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) > bound) continue;
    const edits = editDistance(word.toLowerCase(), candidate.toLowerCase(), bound);
    if (edits <= bound) [best, bound] = [candidate, edits - 1];
  }
  return best;
}

/** The field that `word` was most likely meant to be: a slip of the keys, or a shorter or longer form of its name. */
export function meantField(word: string, names: readonly string[]): string | undefined {
  const bare = word.toLowerCase().replace(/[_.-]/g, '');
  const overlaps = (name: string): boolean => name.toLowerCase().includes(bare) || bare.includes(name.toLowerCase());
  const maxEdits = Math.min(Math.ceil(bare.length / 3), 3);
  // Two letters that have changed places count as two edits.
  const reordered = names.find((name) => sortedLetters(name) === sortedLetters(bare));
  return (
    reordered ??
    nearest(bare, names, 1) ??
    nearest(bare, bare.length > 2 ? names.filter(overlaps) : []) ??
    nearest(bare, names, maxEdits)
  );
}

function sortedLetters(word: string): string {
  return Array.from(word.toLowerCase()).sort().join('');
}

/** Levenshtein distance, or Infinity as soon as it must exceed `bound`. */
function editDistance(a: string, b: string, bound: number): number {
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replace = (above[j] ?? 0) + (a[i] === b[j] ? 0 : 1);
      row.push(Math.min(replace, (above[j + 1] ?? 0) + 1, (row[j] ?? 0) + 1));
    }
    if (Math.min(...row) > bound) return Infinity;
    above = row;
  }
  return above[b.length] ?? 0;
}
