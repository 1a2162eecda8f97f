import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { REPO } from '../../run.js';
import { waitFor } from '../../wait-for.js';
import { apiIpOf, FIRST_NODE } from './addresses.js';
import { type NodeSpec, writeSpec } from './spec.js';
import { nameAt, toolAt, type Versions } from './versions.js';

/** Programs that the node finds by its PATH. */
export const HELPER_PROGRAMS = ['ip', 'runc', 'containerd-shim-runc-v2'] as const;

/** How to stop each node that this process has started, even one whose cluster is not up yet. */
const nodes = new Set<() => Promise<void>>();

const sibling = (name: string) => fileURLToPath(new URL(name, import.meta.url));

/** Makes a node's folder, namespaces and cgroups. No service runs in it yet. */
export async function bootNode(spec: NodeSpec): Promise<{ state: string; stopNode: () => Promise<void> }> {
  const { name, ipv4, ipv6 } = spec.addresses;
  const PATH = await searchPath(spec.versions);
  // Not TMPDIR: the paths of Unix sockets in here must stay under 108 bytes.
  const state = mkdtempSync('/tmp/nsprobe-');
  writeSpec(state, spec);
  const supervisor = [process.execPath, '--import', 'tsx', sibling('supervisor.ts'), state];
  const apiIp = name === FIRST_NODE.name ? apiIpOf(spec.ipFamilies) : '';
  const network = { NODE_NAME: name, NODE_IPV4: ipv4, NODE_IPV6: ipv6, API_IP: apiIp };
  // crun refuses a node that has cgroups of both versions.
  const cgroups = { NO_HYBRID_CGROUPS: spec.versions.crun ? 'yes' : '' };
  // Detached, so that Ctrl-C ends this process only, and the script lives to clean up.
  const host = spawn('sh', [sibling('host.sh'), state, ...supervisor], {
    cwd: REPO,
    detached: true,
    env: { PATH, HOME: state, TMPDIR: state, ...network, ...cgroups },
    stdio: ['pipe', 'ignore', 'pipe'],
  });
  let errors = '';
  host.stderr.on('data', (chunk) => (errors += String(chunk)));
  const exited = once(host, 'exit');
  const stopNode = async () => {
    host.stdin.destroy();
    await exited;
  };
  nodes.add(stopNode);
  await waitFor('the node', () => host.exitCode !== null || existsSync(join(state, 'supervisor.sock')));
  if (host.exitCode !== null) throw new Error(`cannot set up the node's namespaces:\n${errors}`);
  return { state, stopNode };
}

export async function stopAllNodes(): Promise<void> {
  await Promise.all([...nodes].map((stop) => stop()));
}

async function searchPath(versions: Versions): Promise<string> {
  // Chosen versions come first, as the folder of another program may hold the machine's own copy.
  const chosen = HELPER_PROGRAMS.filter((name) => nameAt(versions, name) !== name);
  const programs = await Promise.all([...chosen, ...HELPER_PROGRAMS].map((name) => toolAt(versions, name)));
  return [...new Set([...programs.map((path) => dirname(path)), process.env.PATH, '/usr/sbin', '/sbin'])].join(':');
}
