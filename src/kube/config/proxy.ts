import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP, type Socket } from 'node:net';
import { SocksClient } from 'socks';
import { KubeconfigError } from './types.js';

const DEFAULT_PORTS: Partial<Record<string, number>> = { 'http:': 80, 'https:': 443, 'socks5:': 1080 };

const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');
const portOf = ({ port, protocol }: URL): number => Number(port || DEFAULT_PORTS[protocol]);

/** The kubeconfig's `proxy-url`, or else the environment's proxy for this server, by Go's rules. */
export function proxyFor(server: URL, configured: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  const setting = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const exceptions = ['127.0.0.0/8', '::1', ...setting('NO_PROXY').split(',')];
  const isDirect = server.hostname === 'localhost' || exceptions.some((entry) => covers(entry, server));
  const text = configured || (isDirect ? '' : setting(variable));
  if (!text) return undefined;
  const url = configured || text.includes('://') ? text : `http://${text}`;
  if (URL.canParse(url) && new URL(url).protocol in DEFAULT_PORTS) return new URL(url);
  throw new KubeconfigError(`${configured ? 'proxy-url' : variable} must be an http, https or socks5 URL`);
}

/** An entry of NO_PROXY is `*`, a range, or an address or a domain with an optional port. */
function covers(written: string, server: URL): boolean {
  const [entry, host] = [written.trim().toLowerCase(), hostOf(server)];
  if (entry === '*') return true;
  const [, name = entry, port] = /^\[(.*)\]:(\d+)$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (!name || (port && Number(port) !== portOf(server))) return false;
  if (!isIP(host)) return /^\*?\./.test(name) ? host.endsWith(name.replace('*', '')) : `.${host}`.endsWith(`.${name}`);

  const [family, allBits] = isIP(host) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const [, address = name, bits = allBits] = /^(.*)\/(\d+)$/.exec(name) ?? [];
  if (isIP(address) !== isIP(host) || Number(bits) > allBits) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}

/** A connection to the server, through the proxy. */
export async function tunnel(proxy: URL, server: URL, timeoutMs: number): Promise<Socket> {
  const [userId, password] = [decodeURIComponent(proxy.username), decodeURIComponent(proxy.password)];
  const address = { host: hostOf(proxy), port: portOf(proxy) };
  if (proxy.protocol === 'socks5:') {
    const destination = { host: hostOf(server), port: portOf(server) };
    const options = { proxy: { ...address, type: 5, userId, password }, destination, timeout: timeoutMs } as const;
    return (await SocksClient.createConnection({ ...options, command: 'connect' })).socket;
  }
  const path = `${server.hostname}:${portOf(server)}`;
  const login = userId && { 'Proxy-Authorization': `Basic ${Buffer.from(`${userId}:${password}`).toString('base64')}` };
  const { request } = proxy.protocol === 'https:' ? https : http;
  const asking = request({ ...address, method: 'CONNECT', path, headers: { Host: path, ...login }, agent: false });
  const answered = once(asking.end(), 'connect', { signal: AbortSignal.timeout(timeoutMs) });
  const [{ statusCode }, socket] = (await answered.catch((error: unknown) => {
    asking.on('error', () => undefined).destroy();
    throw new Error(`the proxy ${proxy.host} does not answer`, { cause: error });
  })) as [http.IncomingMessage, Socket];
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the proxy ${proxy.host} answered ${String(statusCode)}`);
}
