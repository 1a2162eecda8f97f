import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { REPO } from '../support/run.js';

const pages = [REPO, join(REPO, 'docs')].flatMap((folder) =>
  readdirSync(folder).flatMap((name) => (name.endsWith('.md') ? join(folder, name) : [])),
);

function anchorsOf(page: string): string[] {
  const headings = readFileSync(page, 'utf8').match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

it('each link in the docs leads to a file and a heading that exist', () => {
  const links = pages.flatMap((page) =>
    (readFileSync(page, 'utf8').match(/(?<=\]\(|^\[[\w-]+\]: )[^)\s]+/gm) ?? []).map((link) => ({ page, link })),
  );
  const broken = links.filter(({ page, link }) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !link.startsWith('https://') && !(existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)));
  });
  expect(links.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});
