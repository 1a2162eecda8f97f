import type { V1Pod } from '@kubernetes/client-node';

/** One step of a JSON Patch. */
export type Operation = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

const add = (path: string, value: unknown): Operation => ({ op: 'add', path, value });

/** The steps that give a pod more annotations and gates. */
export function additions(pod: V1Pod, annotations: Record<string, string>, gates: readonly string[]): Operation[] {
  const ofAnnotations = Object.entries(annotations).map(([key, text]) =>
    add(`/metadata/annotations/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`, text),
  );
  if (ofAnnotations.length > 0 && !pod.metadata?.annotations) ofAnnotations.unshift(add('/metadata/annotations', {}));
  const newGates = gates.map((conditionType) => ({ conditionType }));
  return [...ofAnnotations, ...appending('/spec/readinessGates', pod.spec?.readinessGates, newGates)];
}

/** A patch cannot add to a list that is not there. */
export function appending<T>(path: string, present: readonly T[] | undefined, items: readonly T[]): Operation[] {
  const steps = items.map((item) => add(`${path}/-`, item));
  return steps.length > 0 && !present ? [add(path, []), ...steps] : steps;
}
