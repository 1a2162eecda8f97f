import { expect, it } from 'vitest';
import { diagnose } from '../../../src/agent/diagnose.js';
import type { Endpoint } from '../../../src/net/pod-transport.js';

const DUAL_STACK = ['10.0.0.2', 'fd00::2'];
const having = (listeners: Endpoint[], hasTapDevice = false) => ({ listeners, hasTapDevice });
const on8080 = (...addresses: string[]) => having(addresses.map((address) => ({ address, port: 8080 })));

it.each([
  [
    '10.0.0.2',
    ['127.0.0.1'],
    '127.0.0.1 only: if a Service must reach it, bind 0.0.0.0; otherwise set host: localhost',
  ],
  ['fd00::2', ['::1'], '::1 only: if a Service must reach it, bind ::; otherwise set host: localhost'],
  ['127.0.0.1', ['127.0.0.6'], '127.0.0.6 only: set host: 127.0.0.6'],
  ['10.0.0.2', ['::'], ':: only, which is IPv6: bind 0.0.0.0 too, or set ipFamily: IPv6'],
  ['fd00::2', ['0.0.0.0'], '0.0.0.0 only, which is IPv4: bind :: too, or set ipFamily: IPv4'],
  ['::1', ['127.0.0.1'], '127.0.0.1 only, which is IPv4: bind ::1 too, or set ipFamily: IPv4'],
  ['127.0.0.1', ['10.0.0.2'], '10.0.0.2 only: bind 0.0.0.0, or leave host out'],
  [
    '10.0.0.2',
    ['0.0.0.0'],
    '0.0.0.0 now: it has only just opened, or a firewall rule in the pod refuses the connection',
  ],
])('explains a refusal at %s when the app is bound to %s', (address, bound, text) => {
  expect(diagnose({ address, port: 8080 }, on8080(...bound), DUAL_STACK)).toBe(`port 8080 listens on ${text}`);
});

it('names a virtual machine as the likely cause where the pod has a tap device, unless the port is open', () => {
  const tried = { address: '10.0.0.2', port: 8080 };
  expect(diagnose(tried, having([], true), DUAL_STACK)).toMatch(/tap device.*KubeVirt.*use kubelet's own probe$/);
  expect(diagnose(tried, having([{ address: '127.0.0.1', port: 8080 }], true), DUAL_STACK)).toContain(
    'set host: localhost',
  );
});

it('lists the open ports in a steady order, and not without end', () => {
  const tried = { address: '10.0.0.2', port: 1 };
  const many = Array.from({ length: 400 }, (_, i) => ({ address: '::', port: 409 - i }));
  expect(diagnose(tried, having([]), DUAL_STACK)).toBe('nothing listens on port 1; no TCP port is open in the pod');
  expect(diagnose(tried, on8080('::', '0.0.0.0'), DUAL_STACK)).toBe('nothing listens on port 1; open ports: 8080');
  expect(diagnose(tried, having(many), DUAL_STACK)).toMatch(/open ports: 10, 11, 12, 13, 14, 15, 16, 17 and more$/);
});

it.each([
  [
    'fd00::2',
    '0.0.0.0',
    'bind :: too, since the pod has no IPv4 address; or, if no Service must reach it, set host: 127.0.0.1',
  ],
  [
    '10.0.0.2',
    '::',
    'bind 0.0.0.0 too, since the pod has no IPv6 address; or, if no Service must reach it, set host: ::1',
  ],
])('advises no ipFamily that a pod with only %s lacks', (podIP, bound, advice) => {
  expect(diagnose({ address: podIP, port: 8080 }, on8080(bound), [podIP])).toContain(advice);
});
