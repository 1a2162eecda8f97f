import type { V1Pod } from '@kubernetes/client-node';
import { refOf } from '../pod/metadata.js';
import { containerIdsOf } from '../pod/view.js';
import type { ProbeSample, UnprobedPod } from '../telemetry/metrics.js';
import { type PodEntryParts, PodEntry } from './pod-entry.js';

/** The node's pods, by UID, so that one recreated under the same name inherits nothing. */
export class PodRegistry {
  readonly #parts: PodEntryParts;
  readonly #entries = new Map<string, PodEntry>();
  /** Of every pod, probed or not: a process must not be taken for another pod's. */
  readonly #containerIds = new Map<string, readonly string[]>();
  readonly #jsonLengths = new Map<string, number>();

  constructor(parts: PodEntryParts) {
    this.#parts = parts;
  }

  /** Whether a pod needs to be read again, although it has not changed. */
  get needsList(): boolean {
    return [...this.#entries.values()].some(({ needsPod }) => needsPod);
  }

  /** For an agent that is standing by: it only notes whose containers are whose. */
  observe(pod: V1Pod): void {
    this.#containerIds.set(refOf(pod).uid, containerIdsOf(pod));
  }

  update(pod: V1Pod, isFromList: boolean, jsonLength: number): void {
    const ref = refOf(pod);
    this.#parts.notes.handling(ref);
    this.observe(pod);
    this.#jsonLengths.set(ref.uid, jsonLength);
    const entry = this.#entries.get(ref.uid) ?? new PodEntry(ref, this.#parts);
    this.#entries.set(ref.uid, entry);
    entry.update(pod, isFromList);
    if (entry.isEmpty) this.#close(ref.uid);
  }

  jsonLengthOf(uid: string): number {
    return this.#jsonLengths.get(uid) ?? 0;
  }

  isSetAside(pod: V1Pod): boolean {
    return this.#entries.get(refOf(pod).uid)?.unprobed !== undefined;
  }

  delete(uid: string): void {
    this.#close(uid);
    this.#containerIds.delete(uid);
    this.#jsonLengths.delete(uid);
  }

  keepOnly(uids: ReadonlySet<string>): void {
    for (const uid of this.#containerIds.keys()) if (!uids.has(uid)) this.delete(uid);
  }

  /** Kubelet limits how many pods run on a node, but nothing limits how many have finished there. */
  releaseFinished(): void {
    for (const [uid, entry] of this.#entries) if (entry.isDone) this.#close(uid);
  }

  knownContainers(): Set<string> {
    return new Set([...this.#containerIds.values()].flat());
  }

  samples(): ProbeSample[] {
    return [...this.#entries.values()].flatMap((entry) => entry.samples());
  }

  unprobed(): UnprobedPod[] {
    return [...this.#entries.values()].flatMap(({ unprobed }) => unprobed ?? []);
  }

  #close(uid: string): void {
    this.#entries.get(uid)?.close();
    this.#entries.delete(uid);
  }
}
