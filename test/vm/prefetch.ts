import { agentImageArchive } from '../support/cluster/images/agent-image.js';
import { testImageArchive } from '../support/cluster/images/test-image.js';
import { tool } from '../support/cluster/tools/index.js';
import { PACKAGES, type ToolName } from '../support/cluster/tools/packages.js';
import { folderWithLargeFile } from '../support/faults/timeouts.js';
import { plantedImageArchive } from '../support/planted/image.js';

/** Fills the cache with whatever an end-to-end file may fetch or compile, as the guest has no network and is slow. */
export async function prefetch(): Promise<void> {
  for (const name of Object.keys(PACKAGES) as ToolName[]) await tool(name);
  await testImageArchive();
  await agentImageArchive();
  await plantedImageArchive();
  await folderWithLargeFile();
}
