// Gives each shape to each program at two sizes, in this process. run.ts starts it on the image's Node.js.
import { readFileSync } from 'node:fs';
import { measure } from './cost.js';
import { type DriverName, DRIVERS } from './drivers.js';
import { excessIn, leastOf, type Pair, SMALL_SCALE } from './growth.js';
import { cornerOf, type Keys } from './pod.js';
import { shapeOf } from './shape.js';

/** A cost is measured again while it seems too high. One that is too high stays so. */
const MAX_ROUNDS = 4;

export interface Result extends Pair {
  readonly seed: number;
  readonly shape: string;
  readonly driver: DriverName;
}

/** It comes on standard input. */
export interface Order {
  readonly count: number;
  readonly firstSeed: number;
  /** About how large the larger pod is. */
  readonly podBytes: Record<DriverName, number>;
  readonly keys: Keys;
}

const { count, firstSeed, podBytes, keys } = JSON.parse(readFileSync(0, 'utf8')) as Order;

async function compare(seed: number, driver: DriverName): Promise<Result> {
  const shape = shapeOf(seed);
  const costAt = (scale: number) => measure(DRIVERS[driver](cornerOf(shape, scale, podBytes[driver], keys)));
  // The large pod goes first, so that compiling is charged to it and cannot hide its growth.
  let pair: Pair = { large: await costAt(1), small: await costAt(SMALL_SCALE) };
  for (let round = 1; round < MAX_ROUNDS && excessIn(pair).length > 0; round++) {
    pair = { large: leastOf(pair.large, await costAt(1)), small: leastOf(pair.small, await costAt(SMALL_SCALE)) };
  }
  return { seed, shape: `${shape.mainBulk}, ${shape.filling}`, driver, ...pair };
}

const results: Result[] = [];
for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  for (const driver of Object.keys(DRIVERS) as DriverName[]) results.push(await compare(seed, driver));
}
console.log(JSON.stringify(results));
