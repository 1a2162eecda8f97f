import type { V1PodSpec } from '@kubernetes/client-node';
import { placeInPod } from './containers.js';
import { intentOf, parseProbe } from './parse.js';
import type { Parsed } from './types.js';

/** Reads one pod's annotations, each text once, so that planning the pod again costs next to nothing. */
export class AnnotationReader {
  readonly parse: (text: string) => Parsed;
  readonly intentOf: (text: string) => ReturnType<typeof intentOf>;

  constructor(spec: V1PodSpec | undefined, podIPs?: readonly string[]) {
    const place = placeInPod(spec);
    this.parse = remembering((text) => parseProbe(text, place, podIPs));
    this.intentOf = remembering((text) => intentOf(text, place));
  }
}

function remembering<T>(read: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    const result = results.get(text) ?? read(text);
    results.set(text, result);
    return result;
  };
}
