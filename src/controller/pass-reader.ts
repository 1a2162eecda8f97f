import type { V1Pod } from '@kubernetes/client-node';
import type { Condition } from '../conditions/types.js';
import { followedContainers } from '../pod/followed-containers.js';
import { type ContainerView, type PodView, viewOf } from '../pod/view.js';
import { guessIntent } from '../spec/intent.js';
import { AnnotationReader } from '../spec/reader.js';
import { remembering } from '../spec/remembering.js';
import type { Intent } from '../spec/types.js';

/** Of one version of one pod, so that it costs the controller no more than the API server. Others are guessed at. */
const MAX_PARSED_LENGTH = 4096;

/** Tells what one pod's Trues are about. It parses an annotation only where the answer depends on it, which is seldom. */
export class PassReader {
  readonly #pod: V1Pod;
  readonly #view: PodView;
  #reader: AnnotationReader | undefined;
  #parsedLength = 0;

  constructor(pod: V1Pod) {
    this.#pod = pod;
    this.#view = viewOf(pod, { monotonic: 0, wall: 0 });
  }

  isOfStartup({ type }: Condition): boolean {
    return /startup/i.test(this.#textOf(type)) && this.#intentOf(type).isStartup === 'yes';
  }

  /** The name of a container that the probe follows, and that has stopped or restarted since the pass. */
  outlivedBy({ type, lastProbeTime, lastTransitionTime }: Condition): string | undefined {
    const passedAt = Date.parse(lastProbeTime ?? lastTransitionTime ?? '');
    const isGone = ({ id, hasRun, startedAt }: ContainerView): boolean => (id ? startedAt > passedAt : hasRun);
    if (!this.#view.containers.some(isGone)) return undefined;
    const names = this.#view.containers.length > 1 ? this.#intentOf(type).containers : undefined;
    const { containers } = followedContainers(this.#view, names);
    // If it is not known which ones the probe follows, a sidecar's restart of long ago must not clear it.
    return names || containers.every(isGone) ? containers.find(isGone)?.name : undefined;
  }

  #textOf(key: string): string {
    return this.#pod.metadata?.annotations?.[key] ?? '';
  }

  readonly #intentOf = remembering((key: string): Intent => {
    const reader = (this.#reader ??= new AnnotationReader(this.#pod.spec));
    const text = this.#textOf(key);
    const mayParse = this.#parsedLength + text.length <= MAX_PARSED_LENGTH;
    if (mayParse) this.#parsedLength += text.length;
    return guessIntent(key, text, reader.containers, mayParse ? reader.intentOf(text) : undefined);
  });
}
