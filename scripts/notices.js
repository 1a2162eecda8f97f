// Writes a list of the libraries in the bundle, and their licences, beside it. The source maps say which those are.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const dist = new URL('../dist/', import.meta.url);
const read = (file, folder) => readFileSync(new URL(file, folder), 'utf8');

const folders = readdirSync(dist)
  .filter((file) => file.endsWith('.js.map'))
  .flatMap((file) => JSON.parse(read(file, dist)).sources)
  .flatMap((source) => /^\.\.\/.*node_modules\/(?:@[^/]+\/)?[^/]+\//.exec(source) ?? []);

const libraries = [...new Set(folders)].sort().map((path) => {
  const folder = new URL(path, dist);
  const { name, version, license } = JSON.parse(read('package.json', folder));
  return { folder, name, version, license };
});

const notices = libraries.map(({ folder, name, version, license }) => {
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|copying|notice)\b/i.test(file))
    .map((file) => read(file, folder).trim());
  const heading = license ? `${name} ${version} (${license})` : `${name} ${version}`;
  return [heading, ...(texts.length > 0 ? texts : ['Its package holds no licence text.'])].join('\n\n');
});

const text = ['nsprobe bundles these libraries.', ...notices].join(`\n\n${'-'.repeat(80)}\n`);
writeFileSync(new URL('THIRD-PARTY-NOTICES.txt', dist), `${text}\n`);

// A scanner cannot tell what a bundle is made of, but it can read a CycloneDX file that it finds in the image.
const components = libraries.map(({ name, version, license }) => ({
  type: 'library',
  name,
  version,
  purl: `pkg:npm/${name.replace('@', '%40')}@${encodeURIComponent(version)}`,
  ...(license && { licenses: [{ expression: license }] }),
}));
const bom = { bomFormat: 'CycloneDX', specVersion: '1.5', version: 1, components };
writeFileSync(new URL('bundled.cdx.json', dist), `${JSON.stringify(bom, null, 2)}\n`);
