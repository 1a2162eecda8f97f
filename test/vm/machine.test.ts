import { readFileSync, statfsSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { cluster, useNamespace } from '../support/cluster/index.js';
import { Namespace } from '../support/cluster/namespace.js';

const CGROUP2_MAGIC = 0x63677270;
const DEFAULT_PROFILE = 'cri-containerd.apparmor.d (enforce)\n';

const procFile = (pid: number, name: string) => readFileSync(`${cluster.node.proc}/${pid}/${name}`, 'utf8');

describe('the emulated machine', () => {
  const ns = useNamespace('emulated-machine');
  let agentPid: number;
  beforeAll(async () => {
    const { metadata } = await cluster.agent.deploy();
    agentPid = (await new Namespace(cluster, metadata!.namespace!).mainProcess(metadata!.name!, 'agent')).pid;
  });

  it('has cgroup v2, and the agent is in no other hierarchy', () => {
    expect(statfsSync('/sys/fs/cgroup').type).toBe(CGROUP2_MAGIC);
    expect(procFile(agentPid, 'cgroup')).toMatch(/^0::\S*\/kubepods\/\S+\n$/);
  });

  it("holds the agent to the runtime's default AppArmor profile", () => {
    expect(procFile(agentPid, 'attr/apparmor/current')).toBe(DEFAULT_PROFILE);
  });

  it('holds an ordinary pod to it too', async () => {
    await ns.createPod('ordinary');
    await ns.waitForRunning('ordinary');
    expect(procFile((await ns.mainProcess('ordinary')).pid, 'attr/apparmor/current')).toBe(DEFAULT_PROFILE);
  });
});
