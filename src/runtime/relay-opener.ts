// The opener: asks the runtime for a stream to a relay, for native/launcher/tunnel.c. It does not trust the agent.
import { randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { RELAY_CONTAINER } from '../util/relay-container.js';
import { type CriCall, integer, naming, runningContainer, text, within } from './cri-calls.js';

/** The only command that it ever has run. */
const RELAY_COMMAND = ['nsprobe-relay', 'relay-in-sandbox'];

/** Field numbers of runtime.v1, from the Kubernetes CRI API. */
const EXEC_REQUEST = { command: 2, stdin: 4, stdout: 5 };
const EXEC_RESPONSE = { url: 1 };
const LIST = { filter: 1, containers: 1, sandboxId: 2 };
/** status, linux, namespaces, options */
const PATH_TO_NAMESPACE_OPTIONS = [1, 6, 1, 2];
const NAMESPACE_OPTIONS = { network: 1 };
const NODES_NAMESPACE = 2;

/** The opener exits with this errno, which is all that the agent hears. transport/relay-errors.ts has the words. */
export class Refusal extends Error {
  constructor(readonly code: 'ESRCH' | 'EPERM' | 'EACCES' | 'ENOEXEC' | 'EPROTONOSUPPORT') {
    super(code);
  }
}

export interface OpenerOptions {
  /** nsprobe's own. Any tag or digest of it will do, since a pod keeps its sidecar through an upgrade. */
  readonly image: string;
  readonly mayProbeIn: (namespace: string) => boolean;
}

/** Gives the address of the stream on a line, and then the request that opens it. */
export async function openingOf(
  call: CriCall,
  podUid: string,
  containerId: string,
  options: OpenerOptions,
): Promise<string> {
  const container = await runningContainer(call, containerId);
  if (!container) throw new Refusal('ESRCH');
  if (container.podUid !== podUid || container.name !== RELAY_CONTAINER) throw new Refusal('EPERM');
  if (!container.imageNames.map(repositoryOf).includes(repositoryOf(options.image))) throw new Refusal('ENOEXEC');
  if (!options.mayProbeIn(container.namespace) || (await isInNodesNetwork(call, containerId)))
    throw new Refusal('EACCES');

  const request = naming(containerId);
  for (const word of RELAY_COMMAND) request.tag(EXEC_REQUEST.command, WireType.LengthDelimited).string(word);
  for (const field of [EXEC_REQUEST.stdin, EXEC_REQUEST.stdout]) request.tag(field, WireType.Varint).bool(true);
  return openingAt(text(await call('Exec', request.finish()), EXEC_RESPONSE.url));
}

/** Without its tag and digest, and with the parts that Docker's short names leave out. */
export function repositoryOf(image: string): string {
  const name = image.replace(/@.*$/, '').replace(/:[^/]*$/, '');
  return name.replace(/^(index\.)?docker\.io\//, '').replace(/^library\/(?=[^/]+$)/, '');
}

async function isInNodesNetwork(call: CriCall, containerId: string): Promise<boolean> {
  const filter = new BinaryWriter().tag(LIST.filter, WireType.LengthDelimited).bytes(naming(containerId).finish());
  const sandboxId = text(within(await call('ListContainers', filter.finish()), LIST.containers), LIST.sandboxId);
  if (!sandboxId) throw new Refusal('ESRCH');
  const status = await call('PodSandboxStatus', naming(sandboxId).finish());
  return integer(within(status, ...PATH_TO_NAMESPACE_OPTIONS), NAMESPACE_OPTIONS.network) === NODES_NAMESPACE;
}

function openingAt(url: string): string {
  const { protocol, hostname, host, port, pathname } = URL.canParse(url) ? new URL(url) : new URL('unknown:');
  const address = hostname === 'localhost' ? '127.0.0.1' : hostname.replace(/^\[|\]$/g, '');
  if (protocol !== 'http:' || isIP(address) === 0) throw new Refusal('EPROTONOSUPPORT');
  return [
    `${address} ${port || 80}\nGET ${pathname} HTTP/1.1`,
    `Host: ${host}`,
    'Connection: Upgrade',
    'Upgrade: websocket',
    'Sec-WebSocket-Version: 13',
    `Sec-WebSocket-Key: ${randomBytes(16).toString('base64')}`,
    'Sec-WebSocket-Protocol: v4.channel.k8s.io',
    '\r\n',
  ].join('\r\n');
}
