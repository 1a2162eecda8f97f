import type { V1Pod } from '@kubernetes/client-node';
import type { Reason } from '../../conditions/reasons.js';
import type { PodName } from '../../conditions/types.js';
import type { ApiClient } from '../../kube/client.js';
import { conditionsOf, isReady } from '../../pod/metadata.js';
import { serveTelemetry } from '../../telemetry/server.js';
import { sleep, systemClock } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';
import { printable } from '../../util/printable.js';
import { CliError, EXIT } from '../shared/exit.js';

/** As in the chart's test-hook.yaml. */
const ADDRESS = { host: '127.0.0.1', port: 8080 };
const GATE = 'nsprobe.io/ready';
const WAIT_SECONDS = 45;
const LOOK_EVERY_MS = 250;

/** Kubelet cannot reach this pod's /readyz, so only an agent can make the pod follow it. */
export async function smokeTest(client: ApiClient, ownPod: PodName): Promise<void> {
  const metrics = { contentType: 'text/plain', render: () => Promise.resolve('') };
  const app = { problem: undefined as string | undefined, metrics };
  const server = await serveTelemetry(ADDRESS, app, (error) => console.error(messageOf(error)));
  try {
    await waitFor(client, ownPod, 'ProbeSucceeded', true);
    app.problem = 'failing on purpose';
    await waitFor(client, ownPod, 'ProbeFailed', false);
  } finally {
    await server.close();
  }
}

async function waitFor(client: ApiClient, { namespace, name }: PodName, reason: Reason, ready: boolean): Promise<void> {
  const wanted = `${reason}, and the pod is ${ready ? 'Ready' : 'not Ready'}`;
  const giveUpAt = systemClock.now() + WAIT_SECONDS * 1000;
  let seen = '';
  while (systemClock.now() < giveUpAt) {
    const pod = await client
      .request<V1Pod>('GET', `/api/v1/namespaces/${namespace}/pods/${name}`)
      .catch((error: unknown) => {
        seen = `it cannot read its pod: ${messageOf(error)}`;
      });
    const node = pod?.spec?.nodeName ?? '';
    const gate = pod && conditionsOf(pod).find(({ type }) => type === GATE);
    if (pod && gate?.reason === reason && isReady(pod) === ready) {
      console.log(`ok on node ${node}: ${GATE} is ${wanted}`);
      return;
    }
    if (gate?.reason === 'Unsupported') {
      const fix = "set the chart's hooks.testNamespace to a namespace in which the agents act";
      throw new CliError(EXIT.unhealthy, `the test's pod is Unsupported (${printable(gate.message)}): ${fix}`);
    }
    if (pod) seen = gate ? `it is ${gate.reason}: ${gate.message}` : `no agent on node ${node} has written it`;
    await sleep(systemClock, LOOK_EVERY_MS);
  }
  throw new CliError(EXIT.unhealthy, `waited ${WAIT_SECONDS} s until ${GATE} is ${wanted}, but ${printable(seen)}`);
}
