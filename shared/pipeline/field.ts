import type { Query } from '../databases/sql.ts';
import { show } from '../errors.ts';
import { suggest } from '../suggest.ts';
import { type Finding, isPlain, type Path, pathName } from './mistake.ts';
import { bind, type Filled, fill, type PlaceholderValues } from './placeholders.ts';

/** What all the fields of one pipeline share. */
export interface Reading {
  readonly values: PlaceholderValues;
  /** Whether a placeholder may lack its value, as in `check`. */
  readonly lenient: boolean;
  /** Even then, a parameter may not. */
  readonly needsParams?: boolean;
  readonly findings: Finding[];
  /** The value that a flag puts in place of the written one. */
  overrideAt(path: Path): unknown;
  /** The key or flag by which the user would set this path. */
  nameOf(path: Path): string;
}

/** Where a connection stands: in a task, and in the source, target, lookups and SQL steps of any line of a flow. */
const TAKES_SECRETS =
  /^(tasks \d+ connection|(tasks \d+ )?(branches \S* )?(target( distribute \d+)?( connection)?|(source|steps \d+ (lookup from|sql)) connection))$/;

export const HOLE = 'Do this, and then remove the todo.';

const SIZE = /^(\d+(?:\.\d+)?) ?(?:([kmg])i?)?b?$/i;

/**
 * One place in a pipeline as it was written, of any shape. Each reader fills in placeholders and returns the value.
 * It returns undefined where the value is absent, not yet known, or wrong; a wrong one is recorded, never thrown,
 * so that one pass finds every mistake.
 */
export class Field {
  readonly path: Path;
  readonly value: unknown;
  readonly #reading: Reading;
  readonly #defaults: ReadonlyMap<string, Field> | undefined;

  constructor(value: unknown, path: Path, reading: Reading, defaults?: ReadonlyMap<string, Field>) {
    this.#defaults = defaults;
    this.value = value;
    this.path = path;
    this.#reading = reading;
  }

  get given(): boolean {
    return this.value !== undefined;
  }

  get isMap(): boolean {
    return typeof this.value === 'object' && this.value !== null && !Array.isArray(this.value);
  }

  get name(): string {
    return this.#reading.nameOf(this.path);
  }

  /** The text before placeholders are filled in; empty if the value is not text. */
  get written(): string {
    return typeof this.value === 'string' ? this.value : '';
  }

  /** The value for a message: quoted if it is harmless, and never what a placeholder put in. */
  get shown(): string {
    return typeof this.value === 'string' && isPlain(this.value) ? show(this.value) : 'the value';
  }

  at(key: string): Field {
    const path = [...this.path, key];
    const value = this.#reading.overrideAt(path) ?? this.#pairs().find(([name]) => name === key)?.[1];
    return (value === undefined && this.#defaults?.get(key)) || new Field(value, path, this.#reading);
  }

  /** The field below this one that `pathName` calls so. */
  find(name: string): Field | undefined {
    const own = pathName(this.path);
    if (!name.startsWith(own) || name === own) return name === own ? this : undefined;
    const below =
      Array.isArray(this.value) && this.value.length > 0 ? this.items() : this.entries().map(([, each]) => each);
    return below.map((each) => each.find(name)).find(Boolean);
  }

  under(changes: Partial<Reading>): Field {
    return new Field(this.value, this.path, { ...this.#reading, ...changes }, this.#defaults);
  }

  withParams(params: PlaceholderValues['params'], later: readonly string[]): Field {
    return this.under({ values: { ...this.#reading.values, params, later } });
  }

  /** These keys, where it lacks them, are those of `other`. */
  withDefaults(other: Field, keys: readonly string[]): Field {
    return new Field(this.value, this.path, this.#reading, new Map(keys.map((key) => [key, other.at(key)])));
  }

  /** The keys and values of a map, in the order written. */
  entries(): [string, Field][] {
    return this.#pairs().map(([key, value]) => [key, new Field(value ?? null, [...this.path, key], this.#reading)]);
  }

  /** The items of a list. A single value is a list of one. */
  items(): Field[] {
    if (!Array.isArray(this.value)) return this.given ? [this] : [];
    if (this.value.length === 0) this.wrong('must not be an empty list.');
    return this.value.map((item: unknown, index) => new Field(item ?? null, [...this.path, index], this.#reading));
  }

  wrong(reason: string): undefined {
    this.#reading.findings.push({ path: this.path, reason });
    return undefined;
  }

  /** Records a mistake if this option is set at all. */
  refuse(reason: string): void {
    if (this.given) this.wrong(reason);
  }

  /** Whether it has a `todo`. That is a mistake unless the pipeline is only being checked. */
  hasHole(): boolean {
    const todo = this.at('todo');
    if (!this.#reading.lenient) for (const each of todo.items()) each.wrong(`${each.written} ${HOLE}`);
    return todo.given;
  }

  /** Text that may be empty. */
  anyText(): string | undefined {
    const scalar = typeof this.value === 'number' || typeof this.value === 'boolean';
    return scalar ? this.wrong('must be text. Put it in quotes.') : this.#scalar('text');
  }

  text(): string | undefined {
    const text = this.anyText();
    if (text === '') return this.wrong('must not be empty.');
    return text?.includes('\0') ? this.wrong('must not hold a NUL character.') : text;
  }

  /** SQL, whose placeholders are bound as parameters and never become part of its text. */
  query(): Query | undefined {
    if (typeof this.value !== 'string' || this.value.trim() === '')
      return this.text() === undefined ? undefined : this.wrong('must be SQL.');
    const { query, ...found } = bind(this.value, this.#reading.values);
    this.#record(found);
    return query;
  }

  choice<T extends string>(choices: readonly T[]): T | undefined {
    const text = this.#scalar(`one of ${choices.map(show).join(', ')}`);
    if (text === undefined) return undefined;
    return choices.find((each) => each === text) ?? this.wrong(`${this.shown} is not known. ${suggest(text, choices)}`);
  }

  boolean(): boolean | undefined {
    const text = this.#scalar('true or false')?.toLowerCase();
    if (text === undefined) return undefined;
    return text === 'true' || text === 'false' ? text === 'true' : this.wrong('must be true or false.');
  }

  integer(least: number, most?: number): number | undefined {
    const expected = `a whole number${most === undefined ? `, ${least} or more` : ` from ${least} to ${most}`}`;
    const text = this.#scalar(expected);
    if (text === undefined) return undefined;
    const number = /^\d+$/.test(text) ? Number(text) : Number.NaN;
    return number >= least && number <= (most ?? Number.MAX_SAFE_INTEGER) ? number : this.wrong(`must be ${expected}.`);
  }

  /** A number of bytes, written bare or with a unit. 1 MB is 2^20 bytes. */
  size(most = Number.MAX_SAFE_INTEGER): number | undefined {
    const expected = 'a size, such as 65536, 512KB, 10MB or 1GB';
    const text = this.#scalar(expected);
    if (text === undefined) return undefined;
    const [, amount, unit = ' '] = SIZE.exec(text) ?? [];
    const bytes = Math.floor(Number(amount) * 1024 ** ' kmg'.indexOf(unit.toLowerCase()));
    if (!(bytes >= 1)) return this.wrong(`must be ${expected}.`);
    return bytes <= most ? bytes : this.wrong(`must be at most ${Math.floor(most / 2 ** 30)}GB.`);
  }

  /** One ASCII character that does not end a line. */
  character(): string | undefined {
    const text = this.anyText();
    if (text === undefined) return undefined;
    if (text.toLowerCase() === 'tab' || text === '\\t') return '\t';
    return /^[^\0\r\n\x80-\uffff]$/.test(text)
      ? text
      : this.wrong('must be one ASCII character in quotes, such as "|", or the word tab.');
  }

  #pairs(): [string, unknown][] {
    if (this.value instanceof Map) return [...this.value].map(([key, value]) => [String(key), value]);
    return this.isMap ? Object.entries(this.value as object) : [];
  }

  #scalar(expected: string): string | undefined {
    const { value } = this;
    if (value === undefined) return undefined;
    if (value === null) return this.wrong(`has no value. It must be ${expected}.`);
    if (typeof value === 'number' || typeof value === 'boolean') return String(value);
    if (typeof value !== 'string') return this.wrong(`must be ${expected}.`);
    const place = this.path.map((key) => String(key).replace(/\s/g, '_')).join(' ');
    const { text, waits, ...found } = fill(value, this.#reading.values, TAKES_SECRETS.test(place));
    this.#record(found);
    return found.wrong.length + found.missing.length === 0 && !waits ? text : undefined;
  }

  #record({ wrong, missing, unset }: Pick<Filled, 'wrong' | 'missing' | 'unset'>): void {
    const { lenient, needsParams } = this.#reading;
    for (const reason of [...wrong, ...(!lenient ? missing : needsParams ? unset : [])]) this.wrong(reason);
  }
}
