import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { isMap, isSeq } from 'yaml';
import { DEFAULT_UNSUPPORTED_RUNTIME_CLASSES } from '../spec/plan.js';
import { printable } from '../printable.js';
import type { PlanOptions } from '../spec/types.js';
import type { Located } from './located.js';

/** Something with `metadata` or a `spec`: an object, or a template inside one. */
export interface Resource {
  readonly at: Located;
  /** The kind of the object that it is, or is part of. */
  readonly kind: string;
  /** Such as `Deployment/web`. */
  readonly name: string;
  /** A Pod or a pod template. */
  readonly isPod: boolean;
}

/** Whether the kind's controller is known to copy a template's annotations and gates to its pods. */
export function isBuiltIn(kind: string): boolean {
  return /^(Pod(Template)?|Deployment|(Stateful|Daemon|Replica)Set|ReplicationController|(Cron)?Job)(List)?$/.test(
    kind,
  );
}

/** Goes by shape, so that Lists, CronJobs and custom kinds need no table. */
export function findResources(at: Located, owner = { kind: '', name: 'document' }): Resource[] {
  if (isSeq(at.node)) return at.items.flatMap((item) => findResources(item, owner));
  const ownKind = (at.get('metadata') ?? at.get('spec') ?? at.get('items')) ? at.get('kind')?.text : undefined;
  if (ownKind === 'CustomResourceDefinition') return [];
  const ownName = at.get('metadata', 'name')?.text ?? at.get('metadata', 'generateName')?.text;
  const object = ownKind ? { kind: ownKind, name: printable(ownName ? `${ownKind}/${ownName}` : ownKind) } : owner;

  // The items of a PodList have no kind of their own.
  if (ownKind === 'Pod' || (!ownKind && owner.kind === 'PodList' && at.get('spec')) || isPodTemplate(at, owner.kind)) {
    return [{ at, ...object, isPod: true }];
  }
  const inside = [...at.entries].flatMap(([key, child]) =>
    key === 'metadata' || key === 'status' ? [] : findResources(child, object),
  );
  return at.get('metadata') ? [{ at, ...object, isPod: false }, ...inside] : inside;
}

function isPodTemplate(at: Located, kind: string): boolean {
  const key = String(at.path.at(-1));
  // In a built-in kind, a template that lacks its containers is still one.
  if (key === 'template' && isBuiltIn(kind)) return true;
  return /template(Spec)?$/i.test(key) && at.get('spec', 'containers') !== undefined;
}

/** What the agent would see of the pod. Throws a ManifestError where the API server would refuse its shape. */
export function podOf(at: Located): V1Pod {
  const spec = mapping(at.get('spec'));
  const annotations = mapping(mapping(at.get('metadata'))?.get('annotations'))?.entries ?? [];
  return {
    metadata: { annotations: Object.fromEntries([...annotations].map(([key, value]) => [key, value.text ?? ''])) },
    spec: {
      containers: mappings(spec?.get('containers')).map(containerOf),
      initContainers: mappings(spec?.get('initContainers')).map(containerOf),
      readinessGates: mappings(spec?.get('readinessGates')).map((gate) => ({
        conditionType: gate.get('conditionType')?.text ?? gate.fail('needs a conditionType'),
      })),
      hostNetwork: spec?.get('hostNetwork')?.value === true,
      restartPolicy: spec?.get('restartPolicy')?.text,
      runtimeClassName: spec?.get('runtimeClassName')?.text,
    },
  };
}

/** Offline, the pod's IPs and the agent's flags are unknown, and are given the benefit of the doubt. */
export const OFFLINE: PlanOptions = {
  unsupportedRuntimeClasses: DEFAULT_UNSUPPORTED_RUNTIME_CLASSES,
  canStopContainers: true,
};

function containerOf(at: Located): V1Container {
  return {
    name: at.get('name')?.text ?? '',
    restartPolicy: at.get('restartPolicy')?.text,
    lifecycle: at.get('lifecycle')?.value as V1Container['lifecycle'],
    ports: mappings(at.get('ports')).map((port) => ({
      name: port.get('name')?.text,
      containerPort: Number(port.get('containerPort')?.value),
      protocol: port.get('protocol')?.text,
    })),
  };
}

function mapping(at: Located | undefined): Located | undefined {
  if (at && !at.isNull && !isMap(at.node)) at.fail('must be a mapping of "name: value" entries');
  return at;
}

function mappings(at: Located | undefined): Located[] {
  if (!at || at.isNull) return [];
  if (!isSeq(at.node)) at.fail('must be a list: start each item with "- "');
  return at.items.flatMap((item) => mapping(item) ?? []);
}
