import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agentImageArchive, contextFiles } from '../cluster/images/agent-image.js';
import { REPO } from '../run.js';

export const PLANTED_TAG = 'planted';

/** Where a pod's annotation and its reply are first read. */
const PLACES = [
  { file: 'src/spec/parse.ts', after: /^export function parseProbe\([^]*?\{\n/m, text: 'text', toSrc: '..' },
  {
    file: 'src/probes/http/http1-parser.ts',
    after: /^ {2}onData\(chunk.*\{\n/m,
    text: 'String(chunk)',
    toSrc: '../..',
  },
];

/** The agent's image, built from a copy of the sources that calls bugs.ts. */
export async function plantedImageArchive(): Promise<string> {
  const copy = mkdtempSync(join(tmpdir(), 'nsprobe-planted-'));
  try {
    for (const path of contextFiles(REPO)) cpSync(join(REPO, path), join(copy, path));
    cpSync(join(REPO, 'test/support/planted/bugs.ts'), join(copy, 'src/bugs.ts'));
    for (const { file, after, text, toSrc } of PLACES) {
      const source = readFileSync(join(copy, file), 'utf8');
      if (!after.test(source)) throw new Error(`${file} no longer has the place for a planted bug`);
      const planted = source.replace(after, `$&setOffBy(${text});\n`);
      writeFileSync(join(copy, file), `import { setOffBy } from '${toSrc}/bugs.js';\n${planted}`);
    }
    return await agentImageArchive(copy, `docker.io/library/nsprobe:${PLANTED_TAG}`);
  } finally {
    rmSync(copy, { recursive: true });
  }
}
