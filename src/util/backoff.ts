/** Doubles from 250 ms up to `maxMs`, less a random part so that nodes do not retry in step. */
export function backoffMs(failures: number, maxMs: number): number {
  return Math.min(maxMs, 125 * 2 ** failures) * (0.75 + Math.random() / 4);
}
