import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { expect, it } from 'vitest';

const page = readFileSync(new URL('../../../docs/cli.md', import.meta.url), 'utf8');
const section = (title: string) => page.split(/^## /m).find((text) => text.startsWith(`${title}\n`)) ?? '';
const flagsIn = (text: string) => [...text.matchAll(/^\| (?:`-\w`, )?`(--[a-z-]+)`/gm)].map((match) => match[1]);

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
])('docs/cli.md gives the flags and variables of %s', async (name) => {
  const program = new Command();
  const { register } = (await import(`../../../src/cli/${name}/command.ts`)) as {
    register: (program: Command) => void;
  };
  register(program);
  const { options } = program.commands[0]!;

  expect(section(name)).toContain(`nsprobe ${name}`);
  for (const { long, envVar } of options) {
    expect(section(name) + section('Common flags')).toContain(`\`${long!}\``);
    if (envVar) expect(section('agent')).toContain(`\`${envVar}\``);
  }
  expect(options.map(({ long }) => long)).toEqual(expect.arrayContaining(flagsIn(section(name))));
});
