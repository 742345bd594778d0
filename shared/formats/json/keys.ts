import { nameKey } from '../../buffer/types.ts';
import { MAX_NAME } from './layout.ts';
import { BadJson, type Tokens } from './tokens.ts';

/** One spelling of a key, by a place in the input where it stands. */
export interface Key {
  /** The column's name. */
  readonly name: string;
  /** -1 until it has had a value of its own, which an object that is flattened is not. */
  slot: number;
  readonly start: number;
  readonly length: number;
  /** The key that came after it last time, which is nearly always the one that does again. */
  next: Key | undefined;
  inner: Scope | undefined;
}

/** The keys of the records, or of the objects under one key. */
export class Scope {
  readonly prefix: string;
  /** Stands before the first key of an object. */
  readonly first: Key = { name: '', slot: -1, start: 0, length: 0, next: undefined, inner: undefined };
  readonly bySpelling = new Map<string, Key>();

  constructor(prefix: string) {
    this.prefix = prefix;
  }
}

/** Gives each key of the records a slot. Keys that differ only in case or padding share one, unless they are renamed. */
export class Keys {
  readonly names: string[] = [];
  readonly top = new Scope('');
  readonly #tokens: Tokens;
  readonly #flatten: boolean;
  readonly #renamed: ReadonlyMap<string, string>;
  readonly #slots = new Map<string, number>();
  /** The keys of each slot. */
  readonly #holders: Key[][] = [];

  constructor(tokens: Tokens, flatten: boolean, renamed: ReadonlyMap<string, string>) {
    this.#tokens = tokens;
    this.#flatten = flatten;
    this.#renamed = renamed;
  }

  /** Reads the key at `at`. */
  after(previous: Key, at: number, scope: Scope): Key {
    const guess = previous.next;
    return guess !== undefined && this.#standsAt(guess, at) ? guess : this.#find(previous, at, scope);
  }

  /** Apart from `after`, which must stay small enough to be inlined. */
  #find(previous: Key, at: number, scope: Scope): Key {
    const tokens = this.#tokens;
    const end = tokens.key(at);
    const spelling = tokens.bytes.toString('latin1', at, end);
    let key = scope.bySpelling.get(spelling);
    if (!key) {
      const text = tokens.text(at, end).trim().toWellFormed() || 'unnamed';
      const name = scope.prefix + (this.#flatten ? asStep(text) : text);
      if (this.#flatten && name.length > MAX_NAME)
        throw new BadJson(at, `flattens to a name of more than ${MAX_NAME} characters; set \`flatten: false\``);
      key = { name, slot: -1, start: at, length: end - at, next: undefined, inner: undefined };
      scope.bySpelling.set(spelling, key);
    }
    previous.next = key;
    return key;
  }

  /** Gives a key its slot. */
  place(key: Key): number {
    const name = this.#renamed.get(key.name) ?? key.name;
    const folded = nameKey(name);
    key.slot = this.#slots.get(folded) ?? this.names.push(name) - 1;
    this.#slots.set(folded, key.slot);
    this.#holders[key.slot] ??= [];
    this.#holders[key.slot].push(key);
    return key.slot;
  }

  #standsAt({ start, length }: Key, at: number): boolean {
    const { view, bytes } = this.#tokens;
    if (length < 4) return bytes[at] === 0x22 && view.getInt16(at + length - 2) === view.getInt16(start + length - 2);
    for (let i = 0; i < length - 4; i += 4) {
      if (view.getInt32(at + i, true) !== view.getInt32(start + i, true)) return false;
    }
    return view.getInt32(at + length - 4, true) === view.getInt32(start + length - 4, true);
  }

  /** Drops the slots from `count` on: the keys of a record that turned out bad make no columns. */
  forget(count: number): void {
    for (const name of this.names.splice(count)) this.#slots.delete(nameKey(name));
    for (const key of this.#holders.splice(count).flat()) if (key.slot >= count) key.slot = -1;
  }
}

/** Brackets keep a key with a dot apart from nested keys, whether or not the file has both. */
function asStep(key: string): string {
  return /^\[|\./.test(key) ? `[${key.replaceAll(']', ']]')}]` : key;
}
