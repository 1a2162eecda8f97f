import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { tool } from '../cluster/tools/index.js';
import { run } from '../run.js';
import { waitFor } from '../wait-for.js';

export const REGISTRY = { host: '127.0.0.1:5000', username: 'publisher', password: 'a throwaway $password' };

/** A real image registry with TLS and a password, on loopback in the network namespace of process `networkPid`. */
export async function startRegistry(networkPid: number, folder: string) {
  const { host, username, password } = REGISTRY;
  const [certificate, key] = [join(folder, 'registry.crt'), join(folder, 'registry.key')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=registry -addext subjectAltName=IP:127.0.0.1';
  await run([await tool('openssl'), ...request.split(' '), '-out', certificate, '-keyout', key]);
  const users = join(folder, 'htpasswd');
  await run([await tool('htpasswd'), '-ciB', users, username], { input: password });
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: join(folder, 'registry') } },
    http: { addr: host, tls: { certificate, key } },
    auth: { htpasswd: { realm: 'test', path: users } },
  };
  writeFileSync(join(folder, 'registry.yaml'), stringify(config));

  const network = `--net=/proc/${networkPid}/ns/net`;
  const serve = [await tool('docker-registry'), 'serve', join(folder, 'registry.yaml')];
  const server = spawn('nsenter', [network, ...serve], { stdio: 'ignore' });
  const exited = once(server, 'exit');
  const stop = () => (server.kill('SIGKILL'), exited);

  const curl = [await tool('curl'), '-fsS', '--noproxy', '*', '--cacert', certificate, '-u', `${username}:${password}`];
  const accept = 'Accept: application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json';
  /** The body at a path beneath /v2/. */
  const get = async (path: string) => (await run(['nsenter', network, ...curl, '-H', accept, `https://${host}/v2/${path}`])).stdout;
  try {
    await waitFor('the registry', () => get(''));
  } catch (error) {
    await stop();
    throw error;
  }
  return { certificate, get, stop };
}
