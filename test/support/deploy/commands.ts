import { cluster, tool } from '../cluster/index.js';
import { NSPROBE } from './nsprobe.js';

/** Runs shell commands from the docs against the cluster, with more flags for helm. Returns what they print. */
export async function runCommands(commands: string, helmFlags = ''): Promise<string> {
  const env = { IMAGE: 'nsprobe', HELM: await tool('helm'), KUBECTL: await tool('kubectl'), NODE: process.execPath };
  const programs = `
    helm() { "$HELM" "$@" ${helmFlags}; }
    kubectl() { "$KUBECTL" "$@"; }
    nsprobe() { "$NODE" "$NSPROBE" "$@"; }`;
  return (await cluster.node.run(['sh', '-ec', `${programs}\n${commands}`], { env: { ...env, NSPROBE } })).stdout;
}
