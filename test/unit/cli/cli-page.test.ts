import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { expect, it } from 'vitest';

const HELMS = '--post-renderer';
const page = readFileSync(new URL('../../../docs/cli.md', import.meta.url), 'utf8');
const section = (title: string) => page.split(/^## /m).find((text) => text.startsWith(`${title}\n`)) ?? '';
const flagsIn = (text: string) => (text.match(/(?<=[` ])--[a-z][a-z-]*/g) ?? []).filter((flag) => flag !== HELMS);

it.each([
  'agent',
  'controller',
  'webhook',
  'lint',
  'convert',
  'probe',
  'plan',
  'status',
  'why',
  'doctor',
  'release',
  'uninstall-check',
])('docs/cli.md has %s, and gives it no flag that it lacks', async (name) => {
  const program = new Command();
  const { register } = (await import(`../../../src/cli/${name}/command.ts`)) as {
    register: (program: Command) => void;
  };
  register(program);
  const { options } = program.commands[0]!;

  expect(section(name)).toContain(`nsprobe ${name}`);
  expect(options.map(({ long }) => long)).toEqual(expect.arrayContaining(flagsIn(section(name))));
});
