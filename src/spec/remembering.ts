/** Returns a function that calls `work` once for each argument, and keeps the results for as long as it is kept. */
export function remembering<Key, Result>(work: (key: Key) => Result): (key: Key) => Result {
  const results = new Map<Key, Result>();
  return (key) => {
    if (!results.has(key)) results.set(key, work(key));
    return results.get(key) as Result;
  };
}
