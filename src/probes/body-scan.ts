/** Kubelet reads no more of a body than this. */
export const BODY_LIMIT = 10 * 1024;

/** Counts the first bytes of a reply and looks for a text in them, wherever they are split. */
export class BodyScan {
  found: boolean;
  private length = 0;
  private kept: Buffer | undefined;

  constructor(
    private readonly wanted: Buffer | undefined,
    private readonly limit = BODY_LIMIT,
  ) {
    this.found = !wanted?.length;
  }

  get full(): boolean {
    return this.length >= this.limit;
  }

  add(chunk: Buffer): void {
    const before = this.length;
    this.length = Math.min(before + chunk.length, this.limit);
    if (this.found || !this.wanted) return;
    this.kept ??= Buffer.allocUnsafe(this.limit);
    chunk.copy(this.kept, before);
    this.found = this.kept.subarray(Math.max(0, before - this.wanted.length + 1), this.length).includes(this.wanted);
  }
}
