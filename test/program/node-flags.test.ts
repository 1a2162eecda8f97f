import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { tool } from '../support/cluster/tools/index.js';
import { readRepoFile } from '../support/deploy/chart.js';
import { NSPROBE } from '../support/deploy/nsprobe.js';

it.for(['node20', 'node24'] as const)('SIGUSR1 opens no debugger, on %s', async (node) => {
  const stopper = spawn(await tool(node), ['--inspect-port=0', NSPROBE, 'stopper', '/no/such/socket']);
  const log = text(stopper.stderr);
  const ask = () => (stopper.stdin.write('{"id":1,"method":"version"}\n'), once(stopper.stdout, 'data'));
  await ask();
  stopper.kill('SIGUSR1');
  for (let count = 0; count < 20; count++) await ask();
  stopper.stdin.end();
  expect([await once(stopper, 'exit'), await log]).toEqual([[0, null], '']);
});

it("the image's build tries the flags that it starts Node.js with", () => {
  const flagsOf = (instruction: string) =>
    new RegExp(`^${instruction} \\[[^\\]]*"node",([^\\]]*)nsprobe.js`, 'm')
      .exec(readRepoFile('Dockerfile'))![1]!
      .match(/--[^"]+/g);
  expect(flagsOf('ENTRYPOINT')).toContain('--disable-sigusr1');
  expect(flagsOf('RUN')).toEqual(flagsOf('ENTRYPOINT'));
});
