import { tool, type ToolName } from '../tools/index.js';

/** Versions to run in place of the default ones. Each has its `name@version` entries in tools/packages.ts. */
export interface Versions {
  kubernetes?: '1.30';
  containerd?: '2';
  runc?: '1.4';
  /** Runs the containers in place of runc. */
  crun?: '1.27';
}

/** The entry in tools/packages.ts that stands for a program under these versions. */
export function nameAt({ kubernetes, containerd, runc }: Versions, name: ToolName): ToolName {
  switch (name) {
    case 'kube-apiserver':
    case 'kube-controller-manager':
    case 'kube-scheduler':
    case 'kubectl':
    case 'kubelet':
      return kubernetes ? `${name}@${kubernetes}` : name;
    case 'containerd':
    case 'containerd-shim-runc-v2':
    case 'ctr':
      return containerd ? `${name}@${containerd}` : name;
    case 'runc':
      return runc ? `${name}@${runc}` : name;
    default:
      return name;
  }
}

export const toolAt = (versions: Versions, name: ToolName) => tool(nameAt(versions, name));

/** The program that containerd's shim runs containers with. */
export function ociRuntimeAt(versions: Versions): Promise<string> {
  return versions.crun ? tool(`crun@${versions.crun}`) : toolAt(versions, 'runc');
}
