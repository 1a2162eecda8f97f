import { isAlias, isMap, isNode, isScalar, isSeq } from 'yaml';
import { quote } from '../util/printable.js';
import { meantField, nearest } from './nearest.js';
import { Invalid } from './problem.js';

const NULL = /^(|~|null|Null|NULL)$/;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const PLAIN_TAG = /^tag:yaml\.org,2002:(str|int|float|map|seq)$/;

interface MappingOptions {
  /** What to say about names that people put here by mistake. */
  readonly hints?: ReadonlyMap<string, string>;
  /** A stray key here may be a piece of a header's value, so it is named only if it is plainly a typo. */
  readonly secret?: boolean;
}

/** One place in an annotation, set or not. Its readers return undefined for a null or empty value. */
export class Field {
  readonly path: string;
  readonly line: number;
  readonly #node: unknown;
  readonly #lineAt: (offset: number) => number;

  constructor(node: unknown, path: string, lineAt: (offset: number) => number, line?: number) {
    this.path = path;
    this.#node = node;
    this.#lineAt = lineAt;
    this.line = line ?? this.#lineOf(node);
    if (isAlias(node) || (isNode(node) && node.anchor)) {
      this.fail('YAML anchors and aliases are not allowed: write the value out, in quotes if it starts with * or &');
    }
    if (isNode(node) && node.tag && !PLAIN_TAG.test(node.tag)) {
      this.fail('YAML tags are not allowed: put a value that starts with ! in quotes');
    }
  }

  get isEmpty(): boolean {
    const node = this.#node;
    if (isMap(node) || isSeq(node)) return node.items.length === 0;
    if (!isScalar(node)) return true;
    return node.type === 'PLAIN' && !node.tag ? NULL.test(node.source ?? '') : node.source === '';
  }

  /** Whether the name was written, even with no value. */
  get isWritten(): boolean {
    return this.#node !== undefined;
  }

  get isMapping(): boolean {
    return isMap(this.#node);
  }

  get isList(): boolean {
    return isSeq(this.#node);
  }

  fail(message: string, line = this.line): never {
    throw new Invalid(this.path ? `${this.path}: ${message}` : message, line);
  }

  text(): string | undefined {
    if (this.isEmpty) return undefined;
    if (!isScalar(this.#node)) this.fail('must be a single value: put it in quotes if it starts with a bracket');
    const text = this.#node.source ?? '';
    if (/\p{Cs}/u.test(text)) this.fail('holds half of a surrogate pair: write the whole character');
    return text;
  }

  /** As in Kubernetes, zero stands for the default. */
  number(range: { min: number; max: number; whole?: boolean }): number | undefined {
    const text = this.text()?.trim();
    if (!text) return undefined;
    const value = DECIMAL.test(text) ? Number(text) : NaN;
    if (value === 0) return undefined;
    if (value >= range.min && value <= range.max && (!range.whole || Number.isInteger(value))) return value;
    const wanted = `${range.whole ? 'a whole' : 'a'} number from ${range.min} to ${range.max}`;
    this.fail(`must be ${wanted}${/\d\s*[a-z]+$/i.test(text) ? ' with no unit' : ''}, not ${quote(text)}`);
  }

  oneOf<const Choice extends string>(choices: readonly Choice[]): Choice | undefined {
    const text = this.text()?.trim();
    if (!text) return undefined;
    const choice = choices.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
    return choice ?? this.fail(`must be ${choices.join(' or ')}, not ${quote(text)}`);
  }

  list(example: string): Field[] {
    if (this.isEmpty) return [];
    if (!isSeq(this.#node)) this.fail(`must be a list, such as ${example}`);
    return this.#node.items.map((item, index) => new Field(item, `${this.path}[${index}]`, this.#lineAt));
  }

  /** One field of a mapping, whatever is wrong with the others. */
  pick(name: string): Field {
    const items = isMap(this.#node) ? this.#node.items : [];
    const [item, repeated] = items.filter(({ key }) => isScalar(key) && key.source === name);
    const field = new Field(item?.value, this.#pathTo(name), this.#lineAt);
    return repeated ? field.fail('is given twice: keep one') : field;
  }

  mapping<const Name extends string>(names: readonly Name[], options: MappingOptions = {}): Record<Name, Field> {
    if (!isMap(this.#node) && !this.isEmpty) {
      const subject = this.path ? '' : 'the annotation ';
      this.fail(
        `${subject}must be a mapping of fields, such as "${names[0] ?? ''}: ...", with a space after the colon`,
      );
    }
    const found = new Map<string, Field>();
    for (const { key, value } of isMap(this.#node) ? this.#node.items : []) {
      const line = this.#lineOf(key);
      const name = isScalar(key) ? (key.source ?? '') : '';
      if (!names.some((known) => known === name)) this.#failUnknown(name, names, options, line);
      const field = new Field(value, this.#pathTo(name), this.#lineAt, line);
      if (found.has(name)) field.fail('is given twice: keep one');
      found.set(name, field);
    }
    const fieldFor = (name: string): Field =>
      found.get(name) ?? new Field(undefined, this.#pathTo(name), this.#lineAt, this.line);
    return Object.fromEntries(names.map((name) => [name, fieldFor(name)])) as Record<Name, Field>;
  }

  #failUnknown(name: string, names: readonly string[], options: MappingOptions, line: number): never {
    const unspaced = names.find((known) => name.startsWith(`${known}:`));
    if (unspaced) throw new Invalid(`${this.#pathTo(unspaced)}: put a space after the colon`, line);
    const canBeNamed = /^[\w.-]{1,40}$/.test(name) && (!options.secret || nearest(name, names, 2));
    if (!canBeNamed) {
      const fix = `use only ${names.join(', ')}, and put a value that holds a comma in quotes`;
      this.fail(`unknown field on line ${line} of the annotation: ${fix}`, line);
    }
    const meant = meantField(name, names);
    const hint = options.hints?.get(name) ?? (meant ? `did you mean ${meant}?` : `use only ${names.join(', ')}`);
    throw new Invalid(`${this.#pathTo(name)}: unknown field; ${hint}`, line);
  }

  #pathTo(name: string): string {
    return this.path ? `${this.path}.${name}` : name;
  }

  #lineOf(node: unknown): number {
    return this.#lineAt(isNode(node) ? (node.range?.[0] ?? 0) : 0);
  }
}
