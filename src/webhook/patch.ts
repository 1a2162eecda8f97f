import type { V1Pod } from '@kubernetes/client-node';

/** One step of a JSON Patch. */
export type Operation = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

/** The steps that give a pod more annotations and gates. It cannot add to a map or a list that is not there. */
export function additions(pod: V1Pod, annotations: Record<string, string>, gates: readonly string[]): Operation[] {
  const add = (path: string, value: unknown): Operation => ({ op: 'add', path, value });
  const ofAnnotations = Object.entries(annotations).map(([key, text]) =>
    add(`/metadata/annotations/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`, text),
  );
  const ofGates = gates.map((conditionType) => add('/spec/readinessGates/-', { conditionType }));
  if (ofAnnotations.length > 0 && !pod.metadata?.annotations) ofAnnotations.unshift(add('/metadata/annotations', {}));
  if (ofGates.length > 0 && !pod.spec?.readinessGates) ofGates.unshift(add('/spec/readinessGates', []));
  return [...ofAnnotations, ...ofGates];
}
