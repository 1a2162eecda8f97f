// Runs in each pod of the parity test: serves some of the cases, and reports the requests that they have had.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { CASES } from './cases.js';

export interface PodPlan {
  reportPort: number;
  servers: { index: number; port: number }[];
}

const plan = JSON.parse(process.argv[2]!) as PodPlan;
const keys = { key: readFileSync('/key.pem'), cert: readFileSync('/cert.pem') };
/** The distinct requests, by port. */
const requests: Record<number, string[]> = {};

for (const { index, port } of plan.servers) {
  const seen: string[] = (requests[port] = []);
  const server = CASES[index]!.server?.(keys, (request) => seen.includes(request) || seen.push(request));
  if (server) await once(server.listen(port, '0.0.0.0'), 'listening');
}
createServer((_, response) => response.end(JSON.stringify(requests))).listen(plan.reportPort, '0.0.0.0');
