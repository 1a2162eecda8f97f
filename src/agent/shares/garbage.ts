import { getHeapStatistics } from 'node:v8';
import { collectGarbage } from '../../util/collect-garbage.js';
import { MEMORY_PARTS } from './limits.js';

const LOOK_EVERY_MS = 200;

/** By how much a figure has risen above its lowest since the last `reset`. */
class Rise {
  readonly #read: () => number;
  #lowest = Infinity;

  constructor(read: () => number) {
    this.#read = read;
  }

  get bytes(): number {
    const bytes = this.#read();
    this.#lowest = Math.min(this.#lowest, bytes);
    return bytes - this.#lowest;
  }

  reset(): void {
    this.#lowest = this.#read();
  }
}

/**
 * Holds garbage to its part of the memory limit. V8 knows nothing of that limit, and the C library keeps the most
 * memory that buffers ever took. It cannot tell garbage from growth, so a node that fills up sets it off too.
 */
export function limitGarbage(memoryLimit: number): void {
  // Resident memory misses garbage that fills freed space, and V8's count misses OpenSSL's.
  const rises = [new Rise(bytesKnownToV8), new Rise(() => process.memoryUsage.rss())];
  const look = (): void => {
    if (Math.max(...rises.map(({ bytes }) => bytes)) < memoryLimit * MEMORY_PARTS.garbage) return;
    collectGarbage();
    for (const rise of rises) rise.reset();
  };
  setInterval(() => {
    try {
      look();
    } catch {
      // Resident memory cannot be read while the agent has no descriptor left.
    }
  }, LOOK_EVERY_MS).unref();
}

function bytesKnownToV8(): number {
  const { used_heap_size: heap, external_memory: buffers } = getHeapStatistics();
  return heap + buffers;
}
