import { join } from 'node:path';
import { expect } from 'vitest';
import { agentImageArchive } from '../cluster/images/agent-image.js';
import { cluster, type Namespace, type TestApp, tool } from '../cluster/index.js';
import { conditionsIn, probe, probingGoesOn, startPod, writesIn } from '../faults/observe.js';
import { checkOut } from './released.js';

export const LIVE = 'nsprobe.io/live';
export const live = probe({ type: 'liveness', container: 'app', startupSeconds: 60 });

export const helm = async (...args: string[]) => cluster.node.run([await tool('helm'), ...args, '--namespace=nsprobe']);

/** Installs a commit's chart and image, with liveness, in place of any agent. Returns the commit's files. */
export async function installRelease(commit: string, ...helmFlags: string[]): Promise<string> {
  const released = await checkOut(commit);
  await cluster.importImage(await agentImageArchive(released, `docker.io/library/nsprobe:${commit}`));
  await Promise.all([cluster.agent.remove(), cluster.agent.loadImage()]);
  await cluster.kubectl(['apply', '-f', join(released, 'deploy/namespace.yaml')]);
  const values = `image.tag=${commit},liveness.enabled=true,liveness.criSocket=${cluster.node.criSocket}`;
  await helm('install', 'nsprobe', join(released, 'deploy/chart'), '--set', values, ...helmFlags);
  await cluster.agent.waitForReady();
  return released;
}

/** Has the running agent store conditions of format 1. Returns the apps that it probes. */
export async function storeFirstFormat(ns: Namespace): Promise<TestApp[]> {
  await ns.createPod('invalid', { probes: { ready: 'httpGet: {prot: 8080}' } });
  await ns.createPod('undefined', { gates: ['ready'] });
  const tcp = probe({ httpGet: undefined, tcpSocket: { host: 'localhost', port: 8080 } });
  const apps = await Promise.all([
    startPod(ns, 'healthy', { probes: { ready: probe(), live }, gates: ['ready'] }),
    startPod(ns, 'tcp', { probes: { ready: tcp } }),
    startPod(ns, 'broken', { app: { mode: '503' } }),
  ]);
  await ns.waitForReason('healthy', 'ProbeSucceeded', LIVE);
  await ns.waitForReason('invalid', 'InvalidProbe');
  await ns.waitForReason('undefined', 'ProbeNotDefined');
  return apps;
}

/** Asserts that the agent that `change` brings changes no pod. Returns its containers, each with its image's tag. */
export async function unnoticed(ns: Namespace, apps: TestApp[], change: () => Promise<unknown>): Promise<string[]> {
  const stored = (await ns.pods()).flatMap(({ status }) => status!.conditions!.map(({ type }) => type));
  const types = [...new Set(stored)].filter((type) => type === 'Ready' || type.startsWith('nsprobe.io/'));
  const [before, since] = [await conditionsIn(ns, types), Date.now()];
  await change();
  const { spec } = await cluster.agent.waitForReady();
  await probingGoesOn(apps, 5);
  expect(await conditionsIn(ns, types)).toEqual(before);
  expect(writesIn(ns, { since })).toEqual([]);
  expect(cluster.agent.helpers()).toHaveLength(apps.length);
  return spec!.containers.map(({ name, image }) => `${name} ${image!.split(':')[1]!}`);
}
