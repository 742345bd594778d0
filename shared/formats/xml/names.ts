import { nameKey } from '../../buffer/types.ts';
import { DataError, show } from '../../errors.ts';
import { MAX_NAME } from '../json/layout.ts';
import type { Shape } from './shape.ts';

/** Hands out names that differ in more than case. */
class Taken {
  /** For each name, the number that its last copy got. */
  readonly #copies = new Map<string, number>();

  has(name: string): boolean {
    return this.#copies.has(nameKey(name));
  }

  take(wanted: string): string {
    let name = wanted;
    let copy = this.#copies.get(nameKey(wanted)) ?? 1;
    while (this.has(name)) name = `${wanted}_${++copy}`;
    this.#copies.set(nameKey(name), 1).set(nameKey(wanted), copy);
    return name;
  }
}

/** Names the shapes of a file's records. The file's own prefixes play no part. */
export class Names {
  readonly #prefixes: ReadonlyMap<string, string>;
  readonly #notice: (text: string) => void;
  readonly #labels = new Map<Shape, Taken>();
  readonly #columns = new Taken();
  #told = 0;

  constructor(namespaces: Readonly<Record<string, string>>, notice: (text: string) => void) {
    this.#prefixes = new Map(Object.entries(namespaces).map(([prefix, uri]) => [uri, prefix && `${prefix}:`]));
    this.#notice = notice;
  }

  /** Names all below a shape. Of those that want one name, the same gets it in whatever order they were met. */
  nameAll(shape: Shape, line: number): void {
    const rank = ({ isAttribute, uri }: Shape): string => `${+isAttribute}${uri === shape.uri ? '' : ` ${uri}`}`;
    const parts = shape.parts.toSorted(
      (a, b) => compare(rank(a), rank(b)) || a.local.length - b.local.length || compare(b.local, a.local),
    );
    // A numbered name must not be one that a sibling has of its own.
    for (const part of parts) if (!this.#labelsOf(shape).has(this.#wanted(part))) this.name(part, line);
    for (const part of parts) if (part.key === undefined) this.name(part, line);
    for (const part of parts) this.nameAll(part, line);
  }

  /** Gives a shape its label, and returns its key. */
  name(shape: Shape, line: number): string {
    const parent = shape.parent as Shape;
    const labels = this.#labelsOf(parent);
    const wanted = this.#wanted(shape);
    shape.label = labels.take(shape.isAttribute && labels.has(wanted) ? `@${wanted}` : wanted);
    // A name with a dot is bracketed only beside an element whose children could be taken for it.
    const step = shape.label.includes('.') && labels.has(shape.label.split('.')[0]) ? `[${shape.label}]` : shape.label;
    shape.path = parent.parent ? `${parent.path}.${step}` : step;
    if (shape.path.length > MAX_NAME)
      throw new DataError({ line, reason: `has nested names of more than ${MAX_NAME} characters in all` });
    if (shape.label !== wanted) this.#tell(shape, shape.path);
    shape.key = `${JSON.stringify(shape.label)}:`;
    return shape.key;
  }

  /** Gives a shape its column. That of the record's own text is named after its element. */
  column(shape: Shape): string {
    const own = !shape.parent && this.#labelsOf(shape).has(shape.local) ? '#text' : shape.local;
    const wanted = shape.parent ? shape.path : own;
    const name = this.#columns.take(wanted);
    if (name !== wanted) this.#tell(shape, name);
    shape.column = `${JSON.stringify(name)}:`;
    return shape.column;
  }

  #wanted({ uri, local }: Shape): string {
    return (this.#prefixes.get(uri) ?? '') + local;
  }

  #labelsOf(shape: Shape): Taken {
    const labels = this.#labels.get(shape) ?? new Taken();
    this.#labels.set(shape, labels);
    return labels;
  }

  #tell({ isAttribute, local, uri }: Shape, name: string): void {
    if (this.#told++ >= 10) return;
    const what = `the ${isAttribute ? 'attribute' : 'element'} ${show(local)}${uri && ` of ${show(uri)}`}`;
    this.#notice(
      `${what} shares its name with another, so it is named ${show(name)}${uri && '; `namespaces` gives it a prefix'}`,
    );
  }
}

function compare(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
