import type { Command } from 'commander';
import type { PodName } from '../../conditions/types.js';
import { ownPodOption } from '../shared/server-options.js';

/** Only the pod of `helm test` runs this, so the help leaves it out. */
export function register(program: Command): void {
  program
    .command('smoke-test', { hidden: true })
    .description('serve on localhost, and see that this pod is Ready just while it does')
    .addOption(ownPodOption('the pod that this runs in').makeOptionMandatory())
    .action(async ({ ownPod }: { ownPod: PodName }) => {
      const [{ withCluster }, { smokeTest }] = await Promise.all([
        import('../shared/cluster-pods.js'),
        import('./run.js'),
      ]);
      await withCluster({}, (client) => smokeTest(client, ownPod));
    });
}
