// The unit tests' recorded cases again, with the built helper in place of their stand-in for it.
import { afterAll, beforeAll, describe, test } from 'vitest';
import { here } from '../../src/launcher/helper-channel.js';
import { Helper } from '../../src/transport/helper.js';
import { CASES } from '../support/probes/cases.js';
import { expectKubeletsVerdict } from '../support/probes/kubelets-verdict.js';
import { NO_HELPER, useBuiltHelper } from '../support/probes/real-helper.js';

describe.skipIf(NO_HELPER).concurrent("kubelet's verdict and request, through a helper", () => {
  let helper: Helper;
  beforeAll(async () => {
    useBuiltHelper();
    helper = await Helper.start(here);
  });
  afterAll(() => helper.stop());

  test.each(CASES)('$name', (sample) => expectKubeletsVerdict(sample, { transport: helper }));
});
