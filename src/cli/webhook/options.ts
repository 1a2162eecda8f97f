import type { Placement } from '../../migrate/placement.js';
import type { ListenAddress } from '../../server/server.js';
import type { NamespaceGlobs } from '../../spec/namespaces.js';
import type { AdmitOptions } from '../../webhook/admit.js';
import type { CertificateFiles } from '../../webhook/certificate.js';

export interface WebhookFlags extends CertificateFiles {
  readonly address: ListenAddress;
  readonly liveness?: boolean;
  readonly exec?: boolean;
  readonly ownerKinds?: readonly string[];
  readonly agentPlacement?: Placement;
  readonly relayImage?: string;
  readonly ownNamespace: string;
  readonly namespaces?: NamespaceGlobs;
  readonly unsupportedRuntimeClasses: readonly string[];
  readonly logLevel: string;
}

export function admitOptionsOf(flags: WebhookFlags): AdmitOptions {
  const { liveness = false, exec = false, ownerKinds, agentPlacement, ownNamespace } = flags;
  const { namespaces, unsupportedRuntimeClasses, relayImage } = flags;
  const plan = { namespaces, unsupportedRuntimeClasses, canStopContainers: liveness, sandboxes: Boolean(relayImage) };
  return { plan, exec, ownerKinds, agentPlacement, ownNamespace, relayImage };
}
