import type { V1Pod } from '@kubernetes/client-node';
import type { ProbeSample } from '../telemetry/metrics.js';
import { concernsUs, containerIdsOf, refOf } from '../pod/view.js';
import { Pod } from './pod.js';
import type { Services } from './services.js';

/** The node's pods, by UID, so that one recreated under the same name inherits nothing. */
export class Pods {
  readonly #probed = new Map<string, Pod>();
  /** Of every pod, probed or not: a process must not be taken for another pod's. */
  readonly #containerIds = new Map<string, readonly string[]>();

  constructor(private readonly services: Services) {}

  retain(listed: ReadonlySet<string>): void {
    for (const uid of this.#containerIds.keys()) if (!listed.has(uid)) this.delete(uid);
  }

  update(pod: V1Pod, listed = false): void {
    const ref = refOf(pod);
    try {
      this.#containerIds.set(ref.uid, containerIdsOf(pod));
      if (!this.#probed.has(ref.uid) && concernsUs(pod)) this.#probed.set(ref.uid, new Pod(pod, this.services));
      this.#probed.get(ref.uid)?.update(pod, listed);
    } catch (error) {
      // One odd pod must not cost the others their watch.
      this.services.reportError('internal', error, ref);
    }
  }

  delete(uid: string): void {
    this.#probed.get(uid)?.close();
    this.#probed.delete(uid);
    this.#containerIds.delete(uid);
  }

  review(): void {
    for (const pod of this.#probed.values()) pod.review();
  }

  knownContainers(): Set<string> {
    return new Set([...this.#containerIds.values()].flat());
  }

  samples(): ProbeSample[] {
    return [...this.#probed.values()].flatMap((pod) => pod.samples());
  }
}
