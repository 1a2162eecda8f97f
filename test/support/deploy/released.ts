import { join } from 'node:path';
import { cachedFolder } from '../cluster/tools/cache.js';
import { REPO, run } from '../run.js';

/** A commit for each format of what users store: annotations in their manifests, and conditions on their pods. */
export const FORMATS = ['a9eee06', 'a42748d'] as const;
/** Whatever follows this commit's docs must keep working. */
export const LAST_RELEASE = 'a42748d';
/** The image's tag that its manifests ask for. */
export const LAST_VERSION = '0.1.0';

/** Returns a folder that holds that commit's files. */
export function checkOut(commit: string): Promise<string> {
  return cachedFolder(`release-${commit}`, async (folder) => {
    const archive = join(folder, 'source.tar');
    await run(['git', '-C', REPO, 'archive', `--output=${archive}`, commit]);
    await run(['tar', '-C', folder, '-xf', archive]);
  });
}
