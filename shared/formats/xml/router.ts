import { show } from '../../errors.ts';
import { type Element, isBlank } from './element.ts';
import type { Step } from './record-path.ts';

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
