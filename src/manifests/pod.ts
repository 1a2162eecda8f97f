// A pod template as the API server would hand it on, with each field that nsprobe reads sure to have its type.
import type {
  V1Container,
  V1EnvFromSource,
  V1EnvVar,
  V1KeyToPath,
  V1NodeSelectorTerm,
  V1Pod,
  V1PodSpec,
  V1Volume,
} from '@kubernetes/client-node';
import { isMap, isSeq } from 'yaml';
import { DEFAULT_UNSUPPORTED_RUNTIME_CLASSES } from '../spec/plan.js';
import type { PlanOptions } from '../spec/types.js';
import type { Located } from '../yaml/located.js';

/** Offline, the pod's IPs and the agent's flags are unknown, and are given the benefit of the doubt. */
export const OFFLINE: PlanOptions = {
  unsupportedRuntimeClasses: DEFAULT_UNSUPPORTED_RUNTIME_CLASSES,
  canStopContainers: true,
  sandboxes: true,
  isOffline: true,
};

/** Throws a ManifestError where the API server would refuse the pod's shape. */
export function podOf(at: Located): V1Pod {
  const spec = mapping(at.get('spec'));
  const metadata = mapping(at.get('metadata'));
  return {
    metadata: { annotations: textsOf(mapping(metadata?.get('annotations'))), labels: textsOf(metadata?.get('labels')) },
    spec: {
      containers: mappings(spec?.get('containers')).map(containerOf),
      initContainers: mappings(spec?.get('initContainers')).map(containerOf),
      readinessGates: mappings(spec?.get('readinessGates')).map((gate) => ({
        conditionType: gate.get('conditionType')?.text ?? gate.fail('needs a conditionType'),
      })),
      volumes: itemsAt(spec, 'volumes').map(volumeOf),
      hostNetwork: spec?.get('hostNetwork')?.value === true,
      restartPolicy: spec?.get('restartPolicy')?.text,
      runtimeClassName: spec?.get('runtimeClassName')?.text,
      ...placementOf(spec),
    },
  };
}

export function textsOf(at: Located | undefined): Record<string, string> {
  return Object.fromEntries([...(at?.entries ?? [])].map(([key, value]) => [key, value.text ?? '']));
}

/** As much as tells what kind of node the pod is for. */
function placementOf(spec: Located | undefined): Partial<V1PodSpec> {
  const required = spec?.get('affinity', 'nodeAffinity', 'requiredDuringSchedulingIgnoredDuringExecution');
  const nodeSelectorTerms = itemsAt(required, 'nodeSelectorTerms').map(termOf);
  return {
    os: { name: spec?.get('os', 'name')?.text ?? '' },
    nodeName: spec?.get('nodeName')?.text,
    schedulerName: spec?.get('schedulerName')?.text,
    nodeSelector: textsOf(spec?.get('nodeSelector')),
    tolerations: itemsAt(spec, 'tolerations').map(textsOf),
    affinity: required && { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  };
}

function termOf(at: Located): V1NodeSelectorTerm {
  const matchExpressions = itemsAt(at, 'matchExpressions').map((requirement) => ({
    key: textAt(requirement, 'key'),
    operator: textAt(requirement, 'operator'),
    values: itemsAt(requirement, 'values').map((value) => textAt(value)),
  }));
  return { matchExpressions };
}

export function containerOf(at: Located): V1Container {
  return {
    name: textAt(at, 'name'),
    image: at.get('image')?.text,
    restartPolicy: at.get('restartPolicy')?.text,
    lifecycle: at.get('lifecycle')?.value as V1Container['lifecycle'],
    ports: mappings(at.get('ports')).map((port) => ({
      name: port.get('name')?.text,
      containerPort: Number(port.get('containerPort')?.value),
      protocol: port.get('protocol')?.text,
    })),
    command: itemsAt(at, 'command').map((word) => textAt(word)),
    args: itemsAt(at, 'args').map((word) => textAt(word)),
    env: itemsAt(at, 'env').map(variableOf),
    envFrom: itemsAt(at, 'envFrom').map(envSourceOf),
    volumeMounts: itemsAt(at, 'volumeMounts').map((mount) => ({
      name: textAt(mount, 'name'),
      mountPath: textAt(mount, 'mountPath'),
      subPath: mount.get('subPath')?.text,
      subPathExpr: mount.get('subPathExpr')?.text,
    })),
  };
}

function envSourceOf(at: Located): V1EnvFromSource {
  const ref = present(at.get('secretRef'));
  return { prefix: at.get('prefix')?.text, secretRef: ref && { name: textAt(ref, 'name'), optional: isOptional(ref) } };
}

function variableOf(at: Located): V1EnvVar {
  const [from, value] = [present(at.get('valueFrom')), present(at.get('value'))];
  const ref = present(from?.get('secretKeyRef'));
  const valueFrom = from && {
    fieldRef: { fieldPath: textAt(from, 'fieldRef', 'fieldPath') },
    secretKeyRef: ref && { name: textAt(ref, 'name'), key: textAt(ref, 'key'), optional: isOptional(ref) },
  };
  return { name: textAt(at, 'name'), value: value && (value.text ?? JSON.stringify(value.value)), valueFrom };
}

function volumeOf(at: Located): V1Volume {
  const keyed = (source: Located | undefined): { name: string; items: V1KeyToPath[]; optional: boolean } | undefined =>
    source && {
      name: textAt(source, 'name'),
      items: itemsAt(source, 'items').map((item) => ({ key: textAt(item, 'key'), path: textAt(item, 'path') })),
      optional: isOptional(source),
    };
  const [secret, projected] = [present(at.get('secret')), present(at.get('projected'))];
  const sources = itemsAt(projected, 'sources').map((source) => ({
    secret: keyed(source.get('secret')),
    configMap: keyed(source.get('configMap')),
  }));
  return {
    name: textAt(at, 'name'),
    secret: secret && { ...keyed(secret), secretName: textAt(secret, 'secretName') },
    configMap: keyed(present(at.get('configMap'))),
    projected: projected && { sources },
  };
}

const textAt = (at: Located, ...path: string[]): string => at.get(...path)?.text ?? '';
const itemsAt = (at: Located | undefined, key: string): Located[] => at?.get(key)?.items ?? [];
const present = (at: Located | undefined): Located | undefined => (at?.isNull ? undefined : at);
const isOptional = (at: Located): boolean => at.get('optional')?.value === true;

function mapping(at: Located | undefined): Located | undefined {
  if (at && !at.isNull && !isMap(at.node)) at.fail('must be a mapping of "name: value" entries');
  return at;
}

function mappings(at: Located | undefined): Located[] {
  if (!at || at.isNull) return [];
  if (!isSeq(at.node)) at.fail('must be a list: start each item with "- "');
  return at.items.flatMap((item) => mapping(item) ?? []);
}
