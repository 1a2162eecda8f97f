import type { IncomingMessage } from 'node:http';

/** The API server takes an object of 3 MiB at most. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;
/** Of all the bodies that are arriving, beyond the first SMALL_BODY_BYTES of each. */
const MAX_SHARED_BYTES = 4 * MAX_BODY_BYTES;
/** An ordinary pod fits, so large requests cannot crowd it out. */
const SMALL_BODY_BYTES = 64 * 1024;

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Reads request bodies within a limit for each and one for all. Any pod may be able to reach the webhook. */
export class BodyReader {
  #sharedBytes = 0;

  /** Rejects with a Refusal at a limit. */
  async read(request: IncomingMessage): Promise<string> {
    const tooLarge = (): Refusal => new Refusal(413, `the request is over ${MAX_BODY_BYTES} bytes`);
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
    const chunks: Buffer[] = [];
    let [bytes, charged] = [0, 0];
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        chunks.push(chunk);
        bytes += chunk.length;
        const charge = Math.max(bytes - SMALL_BODY_BYTES, 0) - charged;
        charged += charge;
        this.#sharedBytes += charge;
        if (bytes > MAX_BODY_BYTES) throw tooLarge();
        if (charge > 0 && this.#sharedBytes > MAX_SHARED_BYTES)
          throw new Refusal(503, 'too many large requests at once');
      }
      return Buffer.concat(chunks).toString();
    } finally {
      this.#sharedBytes -= charged;
    }
  }
}
