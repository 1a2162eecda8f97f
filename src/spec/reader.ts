import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { PodContainers } from './containers.js';
import { httpHookOf } from './http-hook.js';
import { intentOf, parseProbe } from './parse.js';
import { remembering } from './remembering.js';
import type { Parsed, PlanOptions } from './types.js';

/** Reads one pod's annotations and hooks, each once, however many entries of its plans need them. */
export class AnnotationReader {
  readonly containers: PodContainers;
  readonly parse: (text: string) => Parsed;
  readonly intentOf: (text: string) => ReturnType<typeof intentOf>;
  /** A container's preStop hook, if it is an httpGet. */
  readonly httpHookOf: (container: V1Container) => Parsed | undefined;

  constructor(spec: V1PodSpec | undefined, { podIPs, lastValid }: Pick<PlanOptions, 'podIPs' | 'lastValid'> = {}) {
    this.containers = new PodContainers(spec, lastValid?.values());
    const { place } = this.containers;
    this.parse = remembering((text: string) => parseProbe(text, place, podIPs));
    this.intentOf = remembering((text: string) => intentOf(text, place));
    this.httpHookOf = remembering((container: V1Container) => {
      const hook = httpHookOf(container);
      return hook === undefined ? undefined : parseProbe(hook, place, podIPs);
    });
  }
}
