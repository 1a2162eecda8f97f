import { expect, it } from 'vitest';
import { planPod } from '../../../src/spec/plan.js';

const containers = [{ name: 'app', ports: [{ name: 'web', containerPort: 8080 }] }, { name: 'other' }];

it.each([
  ['httpGet: {port: 8080}\nfromTheFuture: true', ['app']],
  ['httpGet: {port: web, fromTheFuture: true}', ['app']],
  ['grpc: {port: 9090}\ncontainer: other\nfromTheFuture: true', ['other']],
  ['tcpSocket: {port: 9090}\ncontainer: other\ntype: liveness', ['other']],
  ['httpGet: {port: 8080', undefined],
])('knows whose restarts matter to %j, although it cannot run', (text, followed) => {
  const pod = { metadata: { annotations: { 'nsprobe.io/ready': text } }, spec: { containers } };
  const [planned] = planPod(pod, { unsupportedRuntimeClasses: [], canStopContainers: false });
  expect(planned).toMatchObject({ kind: 'invalid', intent: { containers: followed } });
});
