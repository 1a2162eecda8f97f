import { isDeepStrictEqual } from 'node:util';
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { PROBE_TYPES } from '../migrate/annotation.js';

/** One step of a JSON Patch. An `add` replaces what is there. */
export type Operation = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

const add = (path: string, value: unknown): Operation => ({ op: 'add', path, value });

/** Compares only what the webhook may change: annotations, gates, volumes, added sidecars, and each container's probes and mounts. */
export function patchBetween(before: V1Pod, after: V1Pod): Operation[] {
  const ofContainers = (['initContainers', 'containers'] as const).flatMap((list) =>
    (before.spec?.[list] ?? []).flatMap((container, index) =>
      containerSteps(`/spec/${list}/${index}`, container, after.spec?.[list]?.[index] ?? container),
    ),
  );
  return [
    ...ofContainers,
    ...addedSidecarSteps(before.spec?.initContainers, after.spec?.initContainers),
    ...annotationSteps(before.metadata?.annotations, after.metadata?.annotations ?? {}),
    ...listSteps('/spec/readinessGates', before.spec?.readinessGates, after.spec?.readinessGates),
    ...listSteps('/spec/volumes', before.spec?.volumes, after.spec?.volumes),
  ];
}

function addedSidecarSteps(
  before: readonly V1Container[] | undefined,
  after: readonly V1Container[] = [],
): Operation[] {
  return listSteps('/spec/initContainers', before, [...(before ?? []), ...after.slice(before?.length ?? 0)]);
}

function containerSteps(path: string, before: V1Container, after: V1Container): Operation[] {
  if (before === after) return [];
  return [
    ...PROBE_TYPES.flatMap((type) => valueSteps(`${path}/${type}Probe`, before[`${type}Probe`], after[`${type}Probe`])),
    ...listSteps(`${path}/volumeMounts`, before.volumeMounts, after.volumeMounts),
  ];
}

function annotationSteps(before: Record<string, string> | undefined, after: Record<string, string>): Operation[] {
  if (before === after) return [];
  const keys = [
    ...Object.keys(after).filter((key) => after[key] !== before?.[key]),
    ...Object.keys(before ?? {}).filter((key) => !Object.hasOwn(after, key)),
  ];
  const steps = keys.flatMap((key) =>
    valueSteps(`/metadata/annotations/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`, before?.[key], after[key]),
  );
  return steps.length > 0 && !before ? [add('/metadata/annotations', {}), ...steps] : steps;
}

/** A list that only grew is not sent back whole, since it may be long. */
function listSteps<T>(path: string, before: readonly T[] | undefined, after: readonly T[] = []): Operation[] {
  const onlyGrew = (before ?? []).every((item, index) => item === after[index]);
  if (!onlyGrew) return valueSteps(path, before, after);
  const steps = after.slice(before?.length ?? 0).map((item) => add(`${path}/-`, item));
  return steps.length > 0 && !before ? [add(path, []), ...steps] : steps;
}

function valueSteps(path: string, before: unknown, after: unknown): Operation[] {
  if (isDeepStrictEqual(before, after)) return [];
  return [after === undefined ? { op: 'remove', path } : add(path, after)];
}
