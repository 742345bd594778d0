import { show } from '../../errors.ts';
import { type Element, isBlank, type Name } from './element.ts';
import type { Shape } from './shape.ts';

/** Tells whether an element is the next on the way to a record. */
export type Step = (name: Name) => boolean;

/** The shapes from the root down to this one. */
export function lineageOf(shape: Shape): Shape[] {
  return shape.parent ? [...lineageOf(shape.parent), shape] : [shape];
}

export function stepsTo(shape: Shape): Step[] {
  return lineageOf(shape).map((step) => (name) => name.local === step.local && name.uri === step.uri);
}

/** The steps from the root that `recordsAt` stands for. It may leave out the root, or more where the file's start shows it. */
export function stepsOf(path: readonly string[], root: Shape, namespaces: Readonly<Record<string, string>>): Step[] {
  const steps = path.map((written): Step => {
    const [, prefix = '', local] = /^(?:([^:]*):)?(.*)$/s.exec(written) as RegExpExecArray;
    if (Object.hasOwn(namespaces, prefix)) return (name) => name.local === local && name.uri === namespaces[prefix];
    return prefix ? (name) => name.name === written : (name) => name.local === local;
  });
  // A root that only shares its children's name is not the record.
  if (shapesAt([ANY, ...steps], root).length > 0) return [ANY, ...steps];
  if (steps[0](root)) return steps;
  for (let level = root.children, above = [ANY, ANY]; level.length > 0; above = [...above, ANY]) {
    level = level.flatMap((shape) => shape.children);
    if (level.some((shape) => shapesAt(steps, shape).length > 0)) return [...above, ...steps];
  }
  return [ANY, ...steps];
}

const ANY: Step = () => true;

export function shapesAt(steps: readonly Step[], root: Shape): Shape[] {
  return steps.reduce<Shape[]>(
    (level, step, depth) => (depth === 0 ? level : level.flatMap((shape) => shape.children)).filter(step),
    [root],
  );
}

/** Of the outermost elements that stand in a list, the one that holds most. */
export function listedRecord(root: Shape): Shape | undefined {
  const listed = (shape: Shape, alone: boolean): Shape[] =>
    shape.children.flatMap((child, _, all) => {
      const only = alone && all.length === 1;
      const hasFields = child.parts.some((part) => part.parts.length === 0);
      // Plain values that repeat beside others, such as a person's phones, are a field.
      if (child.repeats ? child.parts.length > 0 || only : hasFields && isPluralOf(shape, child)) return [child];
      return listed(child, only);
    });
  return listed(root, true).sort((a, b) => b.weight - a.weight)[0];
}

/** Where nothing is listed: the outermost element that is more than a wrapper. None if there are no values at all. */
export function loneRecord(root: Shape): Shape | undefined {
  const holdsValues = (shape: Shape): boolean => shape.isAttribute || shape.hasText || shape.parts.some(holdsValues);
  if (!root.children.some(holdsValues)) return undefined;
  let shape = root;
  for (let only = shape.children; only.length === 1 && !shape.hasText; only = shape.children) {
    if (only[0].parts.length === 0 && !isPluralOf(shape, only[0])) break;
    [shape] = only;
  }
  return shape;
}

/** A list of one has nothing but its name to show for it. */
function isPluralOf(list: Shape, member: Shape): boolean {
  const [many, one] = [list, member].map(({ local }) => local.toLowerCase().replace(/[-_.]/g, ''));
  return (
    [`${one}s`, `${one}es`, one.replace(/y$/, 'ies'), `${one}list`, `arrayof${one}`].includes(many) && many !== one
  );
}

const MOST_TOLD = 8;

/** Picks the records from a document's elements, and notes where values outside them are left out. */
export class Router {
  /** The records that closed, until they are taken. */
  readonly records: Element[] = [];
  /** The record that is open. */
  current: Element | undefined;
  readonly #steps: readonly Step[];
  readonly #open: string[] = [];
  /** How many of the open elements are on the way to a record. */
  #onPath = 0;
  readonly #leftOut = new Set<string>();
  #told = 0;

  constructor(steps: readonly Step[]) {
    this.#steps = steps;
  }

  /** Hears of each element that is inside no record. True if it is a record, whose content is then kept. */
  open(element: Element): boolean {
    const depth = this.#open.push(element.local);
    if (this.#onPath === depth - 1 && this.#steps[depth - 1]?.(element)) this.#onPath = depth;
    if (this.#onPath === depth && depth === this.#steps.length) {
      this.current = element;
      return true;
    }
    for (const { local } of element.attributes) this.#leaveOut(`@${local}`);
    return false;
  }

  /** Of an element that is no record. */
  text(text: string): void {
    if (!isBlank(text)) this.#leaveOut('text()');
  }

  close(element: Element): void {
    if (element === this.current) this.records.push(element);
    this.current = undefined;
    this.#open.pop();
    this.#onPath = Math.min(this.#onPath, this.#open.length);
  }

  /** What was left out since this was last asked, as a notice. */
  news(): string | undefined {
    const all = [...this.#leftOut];
    if (all.length === this.#told) return undefined;
    const paths = all.slice(this.#told, MOST_TOLD).map(show);
    this.#told = all.length;
    if (all.length > MOST_TOLD) paths.push('more');
    return `values outside the records were left out: ${paths.join(', ')}; \`recordsAt\` chooses the records`;
  }

  /** An element off the path stands for all that is in it. */
  #leaveOut(part: string): void {
    if (this.#leftOut.size > MOST_TOLD) return;
    this.#leftOut.add([...this.#open.slice(0, this.#onPath), this.#open[this.#onPath] ?? part].join('/'));
  }
}
