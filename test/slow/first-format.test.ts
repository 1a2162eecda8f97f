import { afterAll, expect, it } from 'vitest';
import { VERSION } from '../../src/util/version.js';
import { cluster, describeCluster, useNamespace } from '../support/cluster/index.js';
import { CHART } from '../support/deploy/chart.js';
import { FORMATS } from '../support/deploy/released.js';
import { helm, installRelease, storeFirstFormat, unnoticed } from '../support/deploy/upgrade.js';

describeCluster(`the pods of an agent of ${FORMATS[0]}`, () => {
  const ns = useNamespace('first-format');

  afterAll(async () => {
    await helm('uninstall', 'nsprobe', '--ignore-not-found', '--no-hooks');
    await cluster.agent.remove();
  });

  it("are adopted as they are by today's", async () => {
    await installRelease(FORMATS[0]);
    const apps = await storeFirstFormat(ns);
    const upgrade = () => helm('upgrade', 'nsprobe', CHART, '--reset-then-reuse-values', '--set', 'image.tag=');
    expect(await unnoticed(ns, apps, upgrade)).toEqual([`agent ${VERSION}`, `launcher ${VERSION}`]);
  });
});
