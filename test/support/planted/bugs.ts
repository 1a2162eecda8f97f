// Bugs for a test build. image.ts copies this file into that build's sources, and no other build has it.
const kept: unknown[] = [];

const BUGS = {
  loop: () => {
    for (;;);
  },
  // The thread sleeps in the kernel, inside a call that JavaScript cannot interrupt.
  hang: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  abort: () => process.abort(),
  // All at once, on the heap.
  memory: () => {
    for (;;) kept.push({ numbers: Array<number>(1000).fill(kept.length) });
  },
  // A little at each call, outside the heap, so that the limit is reached while any pod may be being handled.
  leak: () => kept.push(Buffer.alloc(6 * 2 ** 20, 1)),
};

export type Bug = keyof typeof BUGS;

export const triggerOf = (bug: Bug): string => `planted-${bug}`;

export function setOffBy(text: string): void {
  for (const bug of Object.keys(BUGS) as Bug[]) if (text.includes(triggerOf(bug))) BUGS[bug]();
}
