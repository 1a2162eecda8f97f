import type { V1DaemonSet } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import type { AgentOptions } from '../test/support/cluster/agent.js';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { agentImageArchive } from '../test/support/cluster/images/agent-image.js';
import { checkOut, LAST_RELEASE } from '../test/support/deploy/released.js';

/** The last release's image and pod, in today's DaemonSet. */
export async function releasedAgent(cluster: Cluster): Promise<AgentOptions> {
  const [checkout, image] = [await checkOut(LAST_RELEASE), `docker.io/library/nsprobe:${LAST_RELEASE}`];
  await cluster.importImage(await agentImageArchive(checkout, image));
  const objects = parseAllDocuments(readFileSync(join(checkout, 'deploy/nsprobe.yaml'), 'utf8'));
  const released = objects.map((each) => each.toJS() as V1DaemonSet).find(({ kind }) => kind === 'DaemonSet')!;
  const { template } = released.spec!;
  for (const container of template.spec!.containers) container.image = image;
  return { patch: ({ spec }) => void (spec!.template = template) };
}
