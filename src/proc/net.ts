import { stat } from 'node:fs/promises';
import { SocketAddress } from 'node:net';
import type { Endpoint } from '../net/pod-transport.js';
import { readStart, unlessGone } from './process.js';

const MAX_ROUTES_BYTES = 4 * 1024 * 1024;
/** The kernel lists listening sockets first, so this leaves out only connections, or ports beyond some 400. */
const MAX_SOCKETS_BYTES = 64 * 1024;
/** Some 1,700 connections. */
const MAX_CONNECTIONS_BYTES = 256 * 1024;
const LISTENING = '\\S+ 0A';
const TIME_WAIT = '06';
const LOOPBACK_OR_LINK_LOCAL = /^(127\.|::1$|fe[89ab].:)/;

/** What a network namespace has that may explain a refused connection. */
export interface Survey {
  readonly listeners: readonly Endpoint[];
  /** Such a device usually leads on to a virtual machine. */
  readonly hasTapDevice: boolean;
}

export function isRoutable(address: string): boolean {
  return !LOOPBACK_OR_LINK_LOCAL.test(address);
}

export function canonical(address: string): string {
  return address.includes(':') ? new SocketAddress({ address, family: 'ipv6' }).address : address;
}

/** The addresses that the network namespace of a process holds, IPv4 first. */
export async function addressesOf(pid: number): Promise<string[]> {
  const routes = (await unlessGone(readStart(`/proc/${pid}/net/fib_trie`, MAX_ROUTES_BYTES))) ?? '';
  const v4 = [...routes.matchAll(/-- ([\d.]+)\n(?: +\/.*\n)*? +\/32 host LOCAL/g)].map(([, address = '']) => address);
  return [...new Set([...v4, ...(await ipv6AddressesOf(pid))])];
}

export async function ipv6AddressesOf(pid: number): Promise<string[]> {
  const table = (await unlessGone(readStart(`/proc/${pid}/net/if_inet6`, MAX_SOCKETS_BYTES))) ?? '';
  return [...table.matchAll(/^[0-9a-f]{32}/gm)].map(([hex]) => formatAddress(Buffer.from(hex, 'hex')));
}

/** The TCP sockets that listen in the network namespace of a process. Undefined if the process has gone. */
export function listenersOf(pid: number): Promise<Endpoint[] | undefined> {
  return socketsOf(pid, MAX_SOCKETS_BYTES, LISTENING);
}

/** The local ends of the live connections that come from a port, in the network namespace of a process. */
export function peersOfPort(pid: number, port: number): Promise<Endpoint[] | undefined> {
  const hex = port.toString(16).toUpperCase().padStart(4, '0');
  return socketsOf(pid, MAX_CONNECTIONS_BYTES, `[0-9A-F]+:${hex} (?!${TIME_WAIT})..`);
}

/** `remoteAndState` is a pattern for those two columns of /proc/net/tcp. */
async function socketsOf(pid: number, maxBytes: number, remoteAndState: string): Promise<Endpoint[] | undefined> {
  const v4 = await unlessGone(readStart(`/proc/${pid}/net/tcp`, maxBytes));
  const v6 = await unlessGone(readStart(`/proc/${pid}/net/tcp6`, maxBytes));
  if (v4 === undefined) return undefined;
  return socketsIn(`${v4}\n${v6 ?? ''}`, remoteAndState);
}

/** From the text of /proc/net/tcp and tcp6, which may be a pod's own. */
export function listenersIn(tables: string): Endpoint[] {
  return socketsIn(tables, LISTENING);
}

function socketsIn(tables: string, remoteAndState: string): Endpoint[] {
  const row = new RegExp(`^ *\\d+: ([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4}) ${remoteAndState} `, 'gm');
  return Array.from(tables.matchAll(row), ([, hex = '', port = '']) => ({
    // Each 32-bit word is in the machine's byte order.
    address: formatAddress(Buffer.from(hex, 'hex').swap32()),
    port: parseInt(port, 16),
  }));
}

/** The names of the network interfaces that a process sees. */
export async function interfacesOf(pid: number): Promise<string[]> {
  const table = (await unlessGone(readStart(`/proc/${pid}/net/dev`, MAX_SOCKETS_BYTES))) ?? '';
  return [...table.matchAll(/^ *([^\s:]+):/gm)].map(([, name = '']) => name);
}

/** By the names that Kata and KubeVirt give theirs. */
export function tapDeviceAmong(interfaces: readonly string[]): boolean {
  return interfaces.some((name) => /^(tap|macvtap|k6t-)/.test(name));
}

/** Undefined if the process has gone. */
export async function surveyOf(pid: number): Promise<Survey | undefined> {
  const listeners = await listenersOf(pid);
  return listeners && { listeners, hasTapDevice: tapDeviceAmong(await interfacesOf(pid)) };
}

/** `ns/net` would need privilege. Each network namespace has a `net/dev` of its own, which anyone may look at. */
export async function shareNetwork(pid: number, otherPid: number): Promise<boolean> {
  const [one, other] = await Promise.all([pid, otherPid].map((each) => unlessGone(stat(`/proc/${each}/net/dev`))));
  return one !== undefined && one.ino === other?.ino;
}

function formatAddress(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join('.');
  return canonical(bytes.toString('hex').replace(/(.{4})(?!$)/g, '$1:')).replace(/^::ffff:(?=\d+\.)/, '');
}
