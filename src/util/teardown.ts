/** Whatever starts a part says here how to end it. The parts end in the reverse order. */
export class Teardown {
  readonly #steps: (() => void)[] = [];

  add(step: () => void): void {
    this.#steps.push(step);
  }

  run(): void {
    for (const step of this.#steps.splice(0).reverse()) step();
  }
}
