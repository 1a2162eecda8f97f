import { createServer } from 'node:http';
import { expect, it } from 'vitest';
import { parseStandalone } from '../../src/spec/standalone.js';
import { tool } from '../support/cluster/tools/index.js';
import { translate } from '../support/migrate/container.js';
import { probePort, withServer } from '../support/probes/loopback.js';
import { run } from '../support/run.js';

/** `/302/404` redirects to `/404`. */
const PATHS = ['/200', '/204', '/401', '/404', '/503', '/302/200', '/302/404', '/301/307/200'];

const statusServer = () =>
  createServer((request, response) => {
    const [, status, location] = /^\/(\d+)(.*)$/.exec(request.url!)!;
    response.writeHead(Number(status), location ? { location } : {}).end();
  });

const NO_PROXY = { http_proxy: undefined, all_proxy: undefined, ALL_PROXY: undefined };

it.each([
  ['curl', '-s'],
  ['curl', '-sf'],
  ['curl', '-sL'],
  ['curl', '-sfL'],
  ['wget', '-qO-'],
  ['busybox', 'wget -qO-'],
] as const)('gives the verdict of the real %s %s', async (program, flags) => {
  const binary = await tool(program);
  await withServer(statusServer(), async (port) => {
    for (const path of PATHS) {
      const args = [...flags.split(' '), `http://127.0.0.1:${port}${path}`];
      const parsed = parseStandalone(JSON.stringify(translate([program, ...args]).fields), []);
      if ('problem' in parsed) throw new Error(parsed.problem.message);
      const { code } = await run([binary, ...args], { allowFailure: true, env: NO_PROXY });
      expect((await probePort(parsed.probe.handler, parsed.probe.port)).ok, path).toBe(code === 0);
    }
  });
});
