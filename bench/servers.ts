// The servers that a fleet runs. They count the probes, so that a skipped one cannot look cheap.
import type { V1Pod } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { AppOptions } from '../test/support/cluster/pods.js';
import { NGINX_TEMP_PATHS } from '../test/support/nginx.js';
import { makeKeys } from '../test/support/probes/keys.js';
import { type Fleet, KUBELETS_PORT, PORT } from './fleet.js';
import type { Window } from './window.js';

export interface Server {
  app: AppOptions;
  /** When each probe of a port came, as from Date.now(). */
  arrivals(fleet: Fleet, pod: V1Pod, port: number): Promise<number[]>;
}

export const TEST_APP: Server = {
  app: { listen: [`0.0.0.0:${PORT}`, `0.0.0.0:${KUBELETS_PORT}`] },
  arrivals: async ({ ns }, pod, port) => (await ns.app(pod)).arrivals(port),
};

export const THINKING_APP: Server = { ...TEST_APP, app: { ...TEST_APP.app, mode: 'think' } };

const NGINX_CONF = `
daemon off; master_process off; pid /tmp/nginx.pid;
events {}
http {
  log_format arrival '$msec $server_port';
  access_log /dev/stdout arrival;
  ${NGINX_TEMP_PATHS}
  ssl_certificate /cert.pem; ssl_certificate_key /key.pem; ssl_protocols TLSv1.3;
  server { listen ${PORT} ssl; listen ${KUBELETS_PORT} ssl; return 200 ok; }
}`;

/** nginx, with TLS 1.3 and an ECDSA key. */
export async function httpsServer(cluster: Cluster): Promise<Server> {
  const { key, cert } = await makeKeys('ec');
  const image = await cluster.imageWith(['nginx'], { '/key.pem': key, '/cert.pem': cert, '/nginx.conf': NGINX_CONF });
  return {
    app: { image, command: ['sh', '-c', 'exec nginx -e stderr -c /nginx.conf >/control/$POD_UID.app'] },
    arrivals: async ({ ns }, pod, port) => {
      const log = readFileSync((await ns.app(pod)).controlSocket, 'utf8');
      return [...log.matchAll(new RegExp(`^(\\S+) ${port}$`, 'gm'))].map(([, time]) => Number(time) * 1000);
    },
  };
}

/** For each pod. The servers are asked only afterwards, so as not to disturb the measurement. */
export async function arrivalsIn(
  { since, until }: Pick<Window, 'since' | 'until'>,
  fleet: Fleet,
  server: Server,
  port = PORT,
): Promise<number[][]> {
  const all = await Promise.all(fleet.pods.map((pod) => server.arrivals(fleet, pod, port)));
  return all.map((times) => times.filter((time) => time >= since && time < until));
}
