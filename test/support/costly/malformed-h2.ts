// Heads that break HTTP/2's rules, each with the verdict of kubelet's client, which is lenient about most.
import { type Field, STATUS_200 } from './h2-frames.js';

export interface MalformedHead {
  name: string;
  kubeletPasses: boolean;
  fields: Field[];
}

const SERVER: Field = ['server', 'x'];
const LENGTH: Field = ['content-length', '2'];

export const MALFORMED_HEADS: MalformedHead[] = [
  { name: 'connection-close', kubeletPasses: true, fields: [STATUS_200, SERVER, ['connection', 'close']] },
  { name: 'keep-alive', kubeletPasses: true, fields: [STATUS_200, SERVER, ['keep-alive', 'timeout=5']] },
  { name: 'upper-case-name', kubeletPasses: false, fields: [STATUS_200, SERVER, ['X-Upper', 'x']] },
  { name: 'two-lengths', kubeletPasses: true, fields: [STATUS_200, SERVER, LENGTH, LENGTH] },
  { name: 'length-on-204', kubeletPasses: true, fields: [[':status', '204'], SERVER, LENGTH] },
  { name: 'no-status', kubeletPasses: false, fields: [SERVER] },
];
