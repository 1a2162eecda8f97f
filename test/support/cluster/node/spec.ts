import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { IpFamilies, NodeAddresses } from './addresses.js';
import type { Versions } from './versions.js';

/** What sets one node apart from another. It is kept in the node's folder, for every process that connects. */
export interface NodeSpec {
  addresses: NodeAddresses;
  ipFamilies: IpFamilies;
  versions: Versions;
}

export function writeSpec(state: string, spec: NodeSpec): void {
  writeFileSync(join(state, 'node.json'), JSON.stringify(spec));
}

export function readSpec(state: string): NodeSpec {
  return JSON.parse(readFileSync(join(state, 'node.json'), 'utf8')) as NodeSpec;
}
