// Servers that people run, each bound to loopback in its pod, where kubelet could not probe it.
import { beforeAll, expect, it } from 'vitest';
import { cluster, condition, describeCluster, useNamespace } from '../support/cluster/index.js';
import { NGINX_TEMP_PATHS } from '../support/nginx.js';
import { makeKeys } from '../support/probes/keys.js';

const TIMING = { periodSeconds: 0.5, timeoutSeconds: 2, failureThreshold: 1 };
const host = 'localhost';

const NGINX_CONF = `
daemon off;
pid /tmp/nginx.pid;
events {}
http {
  access_log off;
  ${NGINX_TEMP_PATHS}
  ssl_certificate /cert.pem;
  ssl_certificate_key /key.pem;
  server {
    listen 127.0.0.1:8080 http2;
    listen 127.0.0.1:8443 ssl http2;
    # Makes nginx send GOAWAY ahead of each reply.
    keepalive_requests 1;
    if (-f /tmp/sick) { return 503; }
    return 200 $server_protocol;
  }
}`;

const ETCD = `etcd --data-dir /tmp/etcd --cert-file /cert.pem --key-file /key.pem
  --listen-client-urls http://127.0.0.1:2379,https://127.0.0.1:2479 --advertise-client-urls http://127.0.0.1:2379`;
const ONE_LINER = `while read -r h && [ \${#h} -gt 1 ]; do :; done; echo "HTTP/1.1 $(cat /tmp/status 2>/dev/null || echo 200)"; echo; echo ok`;

describeCluster('real servers', () => {
  const ns = useNamespace('real-servers');
  let image: string;

  beforeAll(async () => {
    const { key, cert } = await makeKeys();
    const files = { '/key.pem': key, '/cert.pem': cert, '/nginx.conf': NGINX_CONF, '/answer': ONE_LINER };
    [image] = await Promise.all([
      cluster.imageWith(['etcd', 'nginx', 'redis-server', 'socat'], files),
      cluster.agent.deploy(),
    ]);
  });

  const shell = (pod: string, script: string) =>
    cluster.kubectl(['exec', '-n', ns.name, pod, '--', 'sh', '-c', script]);

  /** Runs a server, and sees each of its probes pass, fail for the given cause, and pass again. */
  async function check(
    pod: string,
    command: string,
    handlers: Record<string, object>,
    { harm, cause, fix }: { harm: () => Promise<unknown>; cause: string; fix: () => Promise<unknown> },
  ) {
    const names = Object.keys(handlers);
    const probes = Object.fromEntries(names.map((name) => [name, { ...handlers[name], ...TIMING }]));
    await ns.createPod(pod, { probes, app: { image, command: command.split(/\s+/) } });
    await ns.waitForReady(pod);

    await harm();
    for (const name of names) {
      const { message } = await ns.waitForReason(pod, 'ProbeFailed', `nsprobe.io/${name}`);
      expect(message).toContain(cause);
    }
    await ns.waitForReady(pod, false);

    await fix();
    await ns.waitForReady(pod);
  }

  it.concurrent('etcd, over HTTP, gRPC and TLS', async () => {
    const healthy = { contains: '"health":"true"' };
    const handlers = {
      http: { httpGet: { host, port: 2379, path: '/health' }, expect: healthy },
      https: { httpGet: { host, port: 2479, path: '/health', scheme: 'HTTPS' }, expect: healthy },
      grpc: { grpc: { host, port: 2379 } },
      'grpc-tls': { grpc: { host, port: 2479, mode: 'TLS' } },
    };
    const signal = (name: NodeJS.Signals) => async () => cluster.node.kill((await ns.mainProcess('etcd')).pid, name);
    await check('etcd', ETCD, handlers, { harm: signal('SIGSTOP'), cause: 'timed out', fix: signal('SIGCONT') });
  });

  it.concurrent('nginx, over HTTP/2 with and without TLS', async () => {
    const overHttp2 = { contains: 'HTTP/2.0' };
    const handlers = {
      h2c: { httpGet: { host, port: 8080, protocol: 'HTTP2' }, expect: overHttp2 },
      h2: { httpGet: { host, port: 8443, scheme: 'HTTPS' }, expect: overHttp2 },
    };
    await check('nginx', 'nginx -e stderr -c /nginx.conf', handlers, {
      harm: () => shell('nginx', 'touch /tmp/sick'),
      cause: 'HTTP status 503',
      fix: () => shell('nginx', 'rm /tmp/sick'),
    });
  });

  it.concurrent('Redis, by PING', async () => {
    const handlers = { ping: { tcpSocket: { host, port: 6379, send: 'PING\r\n' }, expect: { contains: '+PONG' } } };
    const order = (commands: string) => () => shell('redis', `printf '${commands}\\nQUIT\\n' | nc 127.0.0.1 6379`);
    await check('redis', 'redis-server --bind 127.0.0.1 --dir /tmp', handlers, {
      // It still accepts connections, and answers -NOAUTH.
      harm: order('CONFIG SET requirepass a'),
      cause: 'expect.contains',
      fix: order('AUTH a\\nCONFIG SET requirepass ""'),
    });
  });

  it.concurrent('a shell one-liner that answers with LF-only lines', async () => {
    const command = 'socat TCP4-LISTEN:8080,bind=127.0.0.1,fork,reuseaddr SYSTEM:/answer';
    await check(
      'shell',
      command,
      { ready: { httpGet: { host, port: 8080 } } },
      {
        harm: () => shell('shell', 'echo 500 >/tmp/next; mv /tmp/next /tmp/status'),
        cause: 'HTTP status 500',
        fix: () => shell('shell', 'rm /tmp/status'),
      },
    );
  });

  it.concurrent('an IPv6-only app in an IPv4-first pod', async () => {
    const probe = (ipFamily: string, port = 8080) => ({ httpGet: { port }, ipFamily, ...TIMING });
    await ns.createPod('ipv6', {
      app: { listen: ['[::]:8080', '[::]:8081', '0.0.0.0:8081', '0.0.0.0:8082', '[::1]:8083'] },
      probes: {
        ready: probe('IPv6'),
        loopback: { httpGet: { host, port: 8083 }, ...TIMING },
        both: probe('Both', 8081),
        'no-ipv4': probe('Both'),
        'no-ipv6': probe('Both', 8082),
      },
      gates: ['ready', 'loopback', 'both'],
    });
    const pod = await ns.waitForReady('ipv6');
    const [ipv4, ipv6] = pod.status!.podIPs!.map(({ ip }) => ip) as [string, string];
    expect(ipv4).not.toContain(':');
    expect(condition(pod, 'nsprobe.io/ready')?.status).toBe('True');

    const noIPv4 = await ns.waitForReason('ipv6', 'ProbeFailed', 'nsprobe.io/no-ipv4');
    expect(noIPv4.message).toContain('IPv4');
    expect(noIPv4.message).toContain(`${ipv4}:8080`);
    const noIPv6 = await ns.waitForReason('ipv6', 'ProbeFailed', 'nsprobe.io/no-ipv6');
    expect(noIPv6.message).toContain('IPv6');
    expect(noIPv6.message).toContain(`[${ipv6}]:8082`);
  });
});
