import { collectGarbage } from '../util/collect-garbage.js';

const COLLECT_EVERY_BYTES = 8 * 1024 * 1024;

/**
 * Collects garbage as large bodies arrive. Each leaves a buffer, a text and what was parsed from it, together several
 * times its size. V8 would keep those of several bodies, and pass the container's memory limit.
 */
export class BodyGarbage {
  #bytes = 0;

  add(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes < COLLECT_EVERY_BYTES) return;
    this.#bytes = 0;
    collectGarbage();
  }
}
