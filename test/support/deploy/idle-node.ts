import { afterAll, beforeAll } from 'vitest';
import { cluster } from '../cluster/index.js';

/**
 * Registers a node with no kubelet for the enclosing `describeCluster`, and returns its name. Its pods keep the status
 * that a test gives them. It has no OS label, so it gets no agent.
 */
export function useIdleNode(name: string): string {
  beforeAll(async () => {
    await cluster.api.post('/api/v1/nodes', { metadata: { name }, spec: { unschedulable: true } });
  });
  afterAll(() => cluster.api.delete(`/api/v1/nodes/${name}`));
  return name;
}
