import { run } from '../../run.js';
import { tool } from '../tools/index.js';
import { familyOf } from './addresses.js';
import type { TestNode } from './node.js';
import { readSpec } from './spec.js';

const DEVICE = 'link0';

/** Joins two nodes with a veth pair, and routes each to the other and its pods. Still no packet can leave them. */
export async function linkNodes(first: TestNode, second: TestNode): Promise<void> {
  const ip = await tool('ip');
  const network = (node: TestNode) => node.hostPath('/proc/1/ns/net');
  const pair = ['link', 'add', DEVICE, 'type', 'veth', 'peer', 'name', DEVICE, 'netns', network(second)];
  // Not `first.run`: the second node cannot be seen from the first one's /proc.
  await run(['nsenter', `--net=${network(first)}`, ip, ...pair]);
  await first.run([ip, '-batch', '-'], { input: linkCommands(first, second, []) });
  await second.run([ip, '-batch', '-'], { input: linkCommands(second, first, [first.apiIp]) });
}

function linkCommands(node: TestNode, peer: TestNode, alsoAtPeer: string[]): string {
  const [ownIpv4, ownIpv6] = readSpec(node.state).addresses.link;
  const { ipv4, ipv6, podRanges, link } = readSpec(peer.state).addresses;
  const gatewayTo = (target: string) => (familyOf(target) === 'IPv4' ? link[0] : link[1]);
  return [
    `address add ${ownIpv4}/30 dev ${DEVICE}`,
    `address add ${ownIpv6}/64 dev ${DEVICE} nodad`,
    `link set ${DEVICE} up`,
    ...[ipv4, ipv6, ...podRanges, ...alsoAtPeer].map((target) => `route add ${target} via ${gatewayTo(target)}`),
    '',
  ].join('\n');
}
