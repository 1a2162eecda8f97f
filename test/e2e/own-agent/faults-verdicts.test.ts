// Trouble on the node must neither hide a broken app nor condemn a healthy one, and the reports must be true.
import type { V1PodSpec } from '@kubernetes/client-node';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect } from 'vitest';
import {
  cluster,
  containerStatus,
  describeCluster,
  type PodOptions,
  REPO,
  waitFor,
} from '../../support/cluster/index.js';
import { installAccountOnly } from '../../support/faults/account.js';
import { fakeRuntime, runningIn } from '../../support/faults/fake-runtime.js';
import { probe } from '../../support/faults/observe.js';
import { mountInAgent } from '../../support/faults/own-agent.js';
import { it, type Rig } from '../../support/faults/rig.js';

const withLiveness = (criSocket: string = cluster.node.criSocket) => ({
  values: { liveness: { enabled: true, criSocket } },
});
const liveness = (fields: object = {}) => ({ ready: probe({ type: 'liveness', container: 'app', ...fields }) });

function withSteppingClock(spec: V1PodSpec): void {
  mountInAgent(spec, join(REPO, 'test/support/faults/step-wall-clock.js'), '/step-wall-clock.mjs');
  spec.containers[0]!.env!.push({ name: 'NODE_OPTIONS', value: '--import=/step-wall-clock.mjs' });
}

const WITH_KEY = { httpGet: { host: 'localhost', port: 8080, httpHeaders: [{ name: 'X-Key', valueFile: 'key' }] } };
const keyFile = ({ ns }: Rig) => join(cluster.node.state, ns.name, 'key');

function keyMount(rig: Rig, key: string) {
  const path = dirname(keyFile(rig));
  mkdirSync(path);
  writeFileSync(keyFile(rig), key);
  const volumeMounts = [{ name: 'key', mountPath: '/run/nsprobe' }];
  return { app: { volumeMounts }, spec: { volumes: [{ name: 'key', hostPath: { path } }] } };
}

async function createPod({ ns }: Rig, options: PodOptions) {
  return ns.app(await ns.createPod('web', options));
}

async function messagesOf({ ns }: Rig, reason: string): Promise<string[]> {
  const events = await ns.events('web');
  return events.filter((e) => e.reason === reason && e.source?.component === 'nsprobe').map((e) => e.message!);
}

function waitForMessages(rig: Rig, reason: string, count: number): Promise<string[]> {
  const enough = async () => {
    const messages = await messagesOf(rig, reason);
    return messages.length >= count && messages;
  };
  return waitFor(`${count} Events for ${reason}`, enough, { intervalMs: 400 });
}

async function waitForStop({ ns }: Rig): Promise<void> {
  await ns.waitForPod('web', 'to be stopped', (pod) => containerStatus(pod)?.lastState?.terminated);
}

async function expectNeverStopped(rig: Rig): Promise<void> {
  expect(await messagesOf(rig, 'Killing')).toEqual([]);
  expect(containerStatus(await rig.ns.pod('web'))).toMatchObject({ restartCount: 0, state: { running: {} } });
}

/** Lets the agent run for only a moment every 1.3 s, until `during` settles. */
async function starving(rig: Rig, during: () => Promise<unknown>): Promise<void> {
  const isOver = new AbortController();
  const starve = async () => {
    while (!isOver.signal.aborted) {
      await cluster.node.kill(rig.pid, 'SIGSTOP');
      await sleep(1200);
      await cluster.node.kill(rig.pid, 'SIGCONT');
      await sleep(100);
    }
  };
  await Promise.all([starve(), during().finally(() => isOver.abort())]);
}

describeCluster('verdicts under stress', () => {
  beforeAll(installAccountOnly);

  describe.concurrent('readiness', () => {
    it('a starved agent fails an app that hangs and one that answers 503, and no healthy one', async ({ rig }) => {
      const { ns } = rig;
      await rig.startAgent();
      const probes = { ready: probe({ timeoutSeconds: 2 }) };
      const start = (name: string) => rig.startPod(name, { probes });
      const [hung, unavailable] = await Promise.all([start('hung'), start('unavailable'), start('web')]);
      await starving(rig, async () => {
        await Promise.all([hung.setMode('hang'), unavailable.setMode('503')]);
        await Promise.all([ns.waitForReason('hung', 'ProbeFailed'), ns.waitForReason('unavailable', 'ProbeFailed')]);
      });
      expect((await rig.metrics()).sum('nsprobe_probe_total', { pod: 'web', result: 'failed' })).toBe(0);
    });

    it('a bad answer counts while the launcher, which would read the secret again, is frozen', async ({ rig }) => {
      await rig.startAgent();
      const app = await rig.startPod('web', { probes: { ready: probe(WITH_KEY) }, ...keyMount(rig, 'old') });
      const launcher = rig.agent!.launcher()!;
      await cluster.node.kill(launcher.pid, 'SIGSTOP');
      try {
        await app.setMode('503');
        expect((await rig.ns.waitForReason('web', 'ProbeFailed')).message).toContain('503');
      } finally {
        await cluster.node.kill(launcher.pid, 'SIGCONT');
      }
    });
  });

  describe.concurrent('liveness', () => {
    it('leaves a server that keeps its old secret of 17,000 bytes', async ({ rig }) => {
      await rig.startAgent(withLiveness());
      const serve = String.raw`status=401
        while read -r name value && test -n "$value"; do case $value in old*) status=200;; esac; done
        printf "HTTP/1.0 $status x\r\nContent-Length: 0\r\n\r\n"`;
      const { app, spec } = keyMount(rig, 'old'.padEnd(17_000, '.'));
      const command = ['nc', '-ll', '-p', '8080', '-e', 'sh', '-c', serve];
      const probes = liveness({ ...WITH_KEY, periodSeconds: 1, startupSeconds: 60 });
      await rig.ns.createPod('web', { probes, app: { ...app, command }, spec });
      await rig.ns.waitForReason('web', 'ProbeSucceeded');
      writeFileSync(keyFile(rig), 'new'.padEnd(17_000, '.'));
      // The file is read again within 10 s.
      const attempts = async () => (await rig.metrics()).sum('nsprobe_probe_total');
      const wanted = (await attempts()) + 13;
      await waitFor('more attempts', async () => (await attempts()) >= wanted, { intervalMs: 400 });
      await expectNeverStopped(rig);
      expect((await rig.metrics()).sum('nsprobe_probe_total', { result: 'failed' })).toBe(0);
    });

    it('leaves a healthy container whose pod has no free port to connect from', async ({ rig }) => {
      await rig.startAgent(withLiveness());
      // The only port in the range is the one that the app listens on.
      const sysctls = [{ name: 'net.ipv4.ip_local_port_range', value: '8080 8080' }];
      await createPod(rig, { probes: liveness(), spec: { securityContext: { sysctls } } });
      expect((await rig.ns.waitForReason('web', 'NamespaceUnavailable')).message).toContain('no free port');
      expect(await rig.errors('resources')).toBeGreaterThan(0);
      await expectNeverStopped(rig);
    });

    it('keeps the allowance of a starting container when the wall clock steps forward', async ({ rig }) => {
      await rig.startAgent({ ...withLiveness(), patch: withSteppingClock });
      const app = await createPod(rig, { probes: liveness({ startupSeconds: 300 }), app: { mode: '503' } });
      await rig.ns.waitForReason('web', 'Starting');
      await cluster.node.kill(rig.pid, 'SIGUSR2');
      await app.waitForConnections(15);
      await expectNeverStopped(rig);
    });

    it("counts failures within startupSeconds over the last agent's True", async ({ rig }) => {
      await rig.startAgent(withLiveness());
      const app = await rig.startPod('web', { probes: liveness({ startupSeconds: 1800 }) });
      await rig.stopAgent();
      await app.setMode('503');
      await rig.startAgent(withLiveness());
      await waitForStop(rig);
    });

    it('tells of a stop in an Event and in the log, although the pod has used up its Events', async ({ rig }) => {
      await rig.startAgent(withLiveness());
      // Each gate that has no probe costs an Event.
      const gates = Array.from({ length: 45 }, (_, index) => `missing-${index}`);
      const app = await createPod(rig, { probes: liveness(), gates });
      await rig.ns.waitForReason('web', 'ProbeSucceeded');
      await app.setMode('503');
      await waitForStop(rig);
      expect(await waitForMessages(rig, 'Killing', 1)).toHaveLength(1);
      await rig.waitForLog(/"reason":"Killing"/);
    });

    it("logs the runtime's own words when it refuses a stop", async ({ rig }) => {
      const { metadata } = await rig.ns.createPod('web', { probes: liveness(), app: { mode: '503' } });
      const folder = join(cluster.node.state, rig.ns.name);
      mkdirSync(folder);
      const runtime = await fakeRuntime(join(folder, 'cri.sock'), {
        ContainerStatus: runningIn(metadata!.uid!),
        StopContainer: { status: 2, text: 'the shim is 100% stuck' },
      });
      try {
        await rig.startAgent(withLiveness(join(folder, 'cri.sock')));
        await rig.waitForLog(/"cause":"cri"/);
        expect(await rig.agent!.log()).toContain('the shim is 100% stuck');
      } finally {
        runtime.close();
      }
    });
  });
});
