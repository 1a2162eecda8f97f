import type { V1Pod } from '@kubernetes/client-node';

export const AGENT_LABEL = { key: 'app.kubernetes.io/name', value: 'nsprobe' } as const;

/** Anyone can give a pod the label. `hostPID` needs the privileged level, and no agent can work without it. */
export function isAgentPod({ metadata, spec }: V1Pod): boolean {
  const isOfDaemonSet = metadata?.ownerReferences?.some(({ kind, controller }) => controller && kind === 'DaemonSet');
  return metadata?.labels?.[AGENT_LABEL.key] === AGENT_LABEL.value && spec?.hostPID === true && isOfDaemonSet === true;
}
