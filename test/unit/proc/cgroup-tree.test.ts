// The real files of both versions are read in test/e2e/own-agent/timeouts-at-limits.test.ts. These are the other layouts.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { CgroupTree } from '../../../src/proc/cgroup-tree.js';

const ID = 'a'.repeat(64);
const POD = 'kubepods-besteffort-pod11111111_2222_3333_4444_555555555555.slice';
const root = mkdtempSync(join(tmpdir(), 'nsprobe-cgroups-'));
const own = join(root, 'kubepods.slice/kubepods-burstable.slice/agents-pod/agent');
mkdirSync(own, { recursive: true });
afterAll(() => rmSync(root, { recursive: true }));

const podPath = `kubepods.slice/kubepods-besteffort.slice/${POD}`;
const scope = `${podPath}/crio-${ID}.scope`;
const folderOf = (file: string, ownMount = own) => new CgroupTree(root, ownMount).folderOf(file, ID, 'cpu');

it.each([
  ['v2', `0::/${scope}\n`, scope],
  ['v2, from a cgroup namespace', `0::/../../../${scope.replace('kubepods.slice/', '')}\n`, scope],
  ['crun', `0::/${scope}/container\n`, `${scope}/container`],
  ["a container's own cgroups", `0::/${scope}/init.scope/${POD}/${ID}\n`, scope],
])('finds the folder under %s', async (_, file, path) => {
  expect(await folderOf(file)).toEqual({ path: join(root, path), podPath: join(root, podPath), isV2: true });
});

it('prefers the v1 hierarchy that has the controller', async () => {
  const file = `5:cpuset:/other\n4:cpuacct,cpu:/${scope}\n0::/${scope}\n`;
  expect(await folderOf(file)).toMatchObject({ path: join(root, 'cpu', scope), isV2: false });
});

it("finds none for another container, or if the mount is only the agent's own cgroup", async () => {
  const found = [folderOf(`0::/${podPath}/${'b'.repeat(64)}\n`), folderOf(`0::/../../${POD}/${ID}\n`, root)];
  expect(await Promise.all(found)).toEqual([undefined, undefined]);
});
