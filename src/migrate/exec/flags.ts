import { parseArgs, type ParseArgsConfig } from 'node:util';
import { printable } from '../../util/printable.js';
import { throwUnconvertible } from '../unconvertible.js';

/** `parseArgs` takes time that is quadratic in their number. */
const MAX_ARGUMENTS = 256;

export interface Flags {
  readonly operands: string[];
  readonly family?: '4' | '6';
  has(name: string): boolean;
  all(name: string): string[];
  last(name: string): string | undefined;
}

/**
 * Reads getopt-style arguments, and leaves the probe at any flag that is not in `known`.
 * Each entry there is a long name, then `/x` if it has a short one, then `=` if it takes a value.
 */
export function readFlags(program: string, args: string[], known: string): Flags {
  const options: ParseArgsConfig['options'] = {};
  const shortsWithValue = new Set<string>();
  for (const [, name = '', short, value] of known.matchAll(/([\w.-]+)(?:\/(\S))?(=)?/g)) {
    options[name] = { type: value ? 'string' : 'boolean', ...(short && { short }) };
    if (short && value) shortsWithValue.add(short);
  }
  const count = args.reduce((sum, arg) => sum + argumentsIn(arg, shortsWithValue), 0);
  if (count > MAX_ARGUMENTS) throwUnconvertible(`${program} is given over ${MAX_ARGUMENTS} flags and arguments`);
  const { tokens, positionals } = parseArgs({ args, options, strict: false, tokens: true });
  const given = tokens.filter((token) => token.kind === 'option');
  for (const { name, rawName, value } of given) {
    if (!Object.hasOwn(options, name) || (options[name]?.type === 'string') !== (value !== undefined)) {
      throwUnconvertible(`${program}'s ${printable(rawName, 40)} has no exact equal in an annotation`);
    }
  }
  const all = (name: string): string[] => given.flatMap((flag) => (flag.name === name ? (flag.value ?? '') : []));
  const family = given.findLast(({ name }) => name === 'ipv4' || name === 'ipv6')?.name;
  return {
    operands: positionals,
    family: family === undefined ? undefined : family === 'ipv4' ? '4' : '6',
    has: (name) => all(name).length > 0,
    all,
    last: (name) => all(name).at(-1),
  };
}

/** A group such as `-fsS` is a flag for each letter, up to one that takes the rest as its value. */
function argumentsIn(word: string, shortsWithValue: ReadonlySet<string>): number {
  if (!/^-[^-]/.test(word)) return 1;
  const last = word.split('').findIndex((letter) => shortsWithValue.has(letter));
  return last < 0 ? word.length - 1 : last;
}
