import type { V1PodSpec } from '@kubernetes/client-node';
import { longRunningContainers } from '../spec/containers.js';
import { PREFIX, type Probe } from '../spec/types.js';

const WORDS = { readiness: 'ready', liveness: 'live', startup: 'startup' } as const;
/** Of the 63 that a name may have, some are kept for a number. */
const MAX_LENGTH = 60;

/** Returns a function that names a probe of kubelet's: by its type, then its container if the pod has several. */
export function probeNamer(spec: V1PodSpec | undefined, lead = ''): (type: Probe['type'], container: string) => string {
  const hasSeveral = longRunningContainers(spec).length > 1;
  return (type, container) =>
    PREFIX + `${lead}${WORDS[type]}${hasSeveral ? `-${container}` : ''}`.slice(0, MAX_LENGTH).replace(/-+$/, '');
}
