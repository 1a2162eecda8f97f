import { quote } from '../util/printable.js';
import type { Placer } from './containers.js';
import { parseProbe } from './parse.js';
import type { Parsed } from './types.js';

const withoutPod: Placer = (port, fields) => {
  if (typeof port === 'string') return fields.port.fail(`there is no pod to look ${quote(port)} up in: use a number`);
  return { port, containers: [fields.container.text() ?? 'standalone'] };
};

/** Parses a probe for a bare network namespace, whose addresses are `podIPs`. */
export function parseStandalone(text: string, podIPs: readonly string[]): Parsed {
  const parsed = parseProbe(text, withoutPod, podIPs);
  if ('probe' in parsed && podIPs.length === 0 && !parsed.probe.host) {
    const message = 'the namespace has no address but loopback: set host: localhost in the handler';
    return { problem: { reason: 'InvalidProbe', message } };
  }
  return parsed;
}
