import type { V1Pod } from '@kubernetes/client-node';
import type { PodRef } from '../conditions/types.js';
import { conditionsOf, refOf, usesNsprobe } from '../pod/metadata.js';
import { containerIdsOf, isFinished } from '../pod/view.js';
import type { ProbeSample } from '../telemetry/metrics.js';
import type { PodController } from './pod-controller.js';

/** The node's pods, by UID, so that one recreated under the same name inherits nothing. */
export class PodRegistry {
  readonly #createController: (pod: PodRef) => PodController;
  readonly #isShadowed: (pod: V1Pod) => boolean;
  readonly #controllers = new Map<string, PodController>();
  /** Of every pod, probed or not: a process must not be taken for another pod's. */
  readonly #containerIds = new Map<string, readonly string[]>();

  constructor(createController: (pod: PodRef) => PodController, isShadowed: (pod: V1Pod) => boolean) {
    this.#isShadowed = isShadowed;
    this.#createController = createController;
  }

  update(pod: V1Pod, isFromList: boolean): void {
    const ref = refOf(pod);
    this.#containerIds.set(ref.uid, containerIdsOf(pod));
    if (!this.#controllers.has(ref.uid) && this.#needsController(pod)) {
      this.#controllers.set(ref.uid, this.#createController(ref));
    }
    this.#controllers.get(ref.uid)?.update(pod, isFromList);
  }

  delete(uid: string): void {
    this.#closeController(uid);
    this.#containerIds.delete(uid);
  }

  keepOnly(uids: ReadonlySet<string>): void {
    for (const uid of this.#containerIds.keys()) if (!uids.has(uid)) this.delete(uid);
  }

  /** Kubelet limits how many pods run on a node, but nothing limits how many have finished there. */
  releaseFinished(): void {
    for (const [uid, controller] of this.#controllers) if (controller.isDone) this.#closeController(uid);
  }

  knownContainers(): Set<string> {
    return new Set([...this.#containerIds.values()].flat());
  }

  samples(): ProbeSample[] {
    return [...this.#controllers.values()].flatMap((controller) => controller.samples());
  }

  #closeController(uid: string): void {
    this.#controllers.get(uid)?.close();
    this.#controllers.delete(uid);
  }

  #needsController(pod: V1Pod): boolean {
    // All that is left to do for a finished pod is to clear a True.
    if (isFinished(pod)) return conditionsOf(pod).some(({ status }) => status === 'True');
    return usesNsprobe(pod) || this.#isShadowed(pod);
  }
}
