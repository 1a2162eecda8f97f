import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import { AGENT_USERNAME } from '../cluster/agent.js';
import { cluster, type Namespace, waitFor } from '../cluster/index.js';
import { NODE_IPV4 } from '../cluster/node/addresses.js';
import { listenInNode } from './listen-in-node.js';

const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
const AGENT_OR_DRY_RUN = `request.dryRun || request.userInfo.username == '${AGENT_USERNAME}'`;

export interface HungWebhook {
  /** How many of the agent's writes it has been asked about. */
  calls: number;
  /** Spares later writes. Those that it holds stay held. */
  remove(): Promise<void>;
}

/** A webhook that never answers and fails open, so the API server takes `seconds` over each write in a namespace. */
export async function hangWebhook(
  ns: Namespace,
  pod: string,
  seconds: number,
  resources = ['pods/status'],
): Promise<HungWebhook> {
  const { cert, key } = cluster.node.tlsIdentity();
  const webhook = { calls: -1, remove: () => cluster.api.delete(`${WEBHOOKS}/${ns.name}`) };
  const server = createServer({ cert, key }, () => webhook.calls++);
  const listener = (await listenInNode()).on('connection', (socket) => server.emit('connection', socket));
  onTestFinished(async () => {
    await webhook.remove();
    listener.close();
  });
  const url = `https://${NODE_IPV4}:${(listener.address() as AddressInfo).port}`;
  await cluster.api.post(WEBHOOKS, {
    metadata: { name: ns.name },
    webhooks: [
      {
        name: 'hung.example.com',
        clientConfig: { url, caBundle: cert.toString('base64') },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources }],
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns.name } },
        matchConditions: [{ name: 'agent-or-dry-run', expression: AGENT_OR_DRY_RUN }],
        failurePolicy: 'Ignore',
        timeoutSeconds: seconds,
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  const called = once(server, 'request');
  await waitFor('a dry run to reach the webhook', async () => {
    await Promise.race([called, cluster.api.patch(`${ns.podPath(pod)}/status?dryRun=All`, {})]);
    return webhook.calls >= 0;
  });
  return webhook;
}
