import { join } from 'node:path';
import { cachedFolder } from '../cluster/tools/cache.js';
import { REPO, run } from '../run.js';

/** Whatever was written against this commit must keep working. */
export const FIRST_RELEASE = 'a9eee06';

/** Returns a folder that holds that commit's files. */
export function checkOutFirstRelease(): Promise<string> {
  return cachedFolder(`release-${FIRST_RELEASE}`, async (folder) => {
    const archive = join(folder, 'source.tar');
    await run(['git', '-C', REPO, 'archive', `--output=${archive}`, FIRST_RELEASE]);
    await run(['tar', '-C', folder, '-xf', archive]);
  });
}
