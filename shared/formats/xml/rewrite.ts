import { DataError, show } from '../../errors.ts';
import type { OpenOptions, Stored } from '../format.ts';
import { preamble } from '../preamble.ts';
import { Parser } from './parser.ts';
import { lineageOf, listedRecord, loneRecord, shapesAt, stepsOf, stepsTo } from './record-path.ts';
import { RecordWriter } from './record-writer.ts';
import { Router } from './router.ts';
import { Shape } from './shape.ts';
import { slicesOf } from './text.ts';

/** How much of a file's start shows which element is the record, and which of its children are lists. */
const HEAD_CHARACTERS = 2 << 20;

/** Streams XML into the text that `reader` scans. */
export async function* rewrite(file: Stored, options: OpenOptions): AsyncIterable<Uint8Array> {
  const parser = new Parser();
  let records: Records | undefined;
  let read = 0;
  for await (const { text, fault } of slicesOf(file, options.encoding)) {
    parser.write(text);
    if (fault) throw new DataError({ line: parser.line + (text.endsWith('\r') ? 1 : 0), reason: fault });
    read += text.length;
    if (read >= HEAD_CHARACTERS && parser.isMoving) records ??= new Records(parser, file, options);
    if (records) yield records.take();
  }
  parser.end();
  records ??= new Records(parser, file, options);
  yield records.take();
  records.end();
}

/** The records of a document whose start has been read. */
class Records {
  readonly #parser: Parser;
  readonly #file: Stored;
  readonly #options: OpenOptions;
  readonly #router: Router;
  #writer: RecordWriter | undefined;
  #text: string;
  #line = 1;
  /** What is wrong if no record is found. A file must not pass for empty, as it would empty a table that is replaced. */
  readonly #missed: string | undefined;

  constructor(parser: Parser, file: Stored, options: OpenOptions) {
    this.#parser = parser;
    this.#file = file;
    this.#options = options;
    const root = parser.root && new Shape(parser.root, Number.POSITIVE_INFINITY);
    if (parser.root) root?.learn(parser.root);
    const listed = root && listedRecord(root);
    const guess = listed ?? (root && loneRecord(root));
    const path = guess && lineageOf(guess).map(({ local }) => local);
    const given = root && options.recordsAt?.length && stepsOf(options.recordsAt, root, options.namespaces ?? {});
    if (given) {
      const isEmptyList = shapesAt(given.slice(0, -1), root).some((list) => list.children.length === 0);
      const [wanted, other] = [options.recordsAt, path].map((steps) => show(steps?.join('/') ?? ''));
      if (listed && !isEmptyList) this.#missed = `has no element at ${wanted}, but has ${other}; check \`recordsAt\``;
    } else if (path) {
      file.notice(`each ${show(path.join('/'))} was taken for a row; \`recordsAt\` overrides that`);
    } else if (parser.root?.closed === false) {
      this.#missed = 'has no values near its start, by which to tell the records; set `recordsAt`';
    }
    if (parser.hasDefaults) file.notice('its DTD gives attributes default values, which were not applied');
    this.#text = preamble(given ? {} : { recordsAt: path });
    this.#router = new Router(given || (guess ? stepsTo(guess) : []));
    parser.route(this.#router);
    this.#tell();
  }

  /** The records that have closed since the last call. Each ends with a CR, and LFs keep it on its line. */
  take(): Uint8Array {
    const { records, current } = this.#router;
    if (records.length > 0) {
      const first = current ? [...records, current] : records;
      this.#writer ??= new RecordWriter(first, this.#options, (text) => this.#file.notice(text));
      for (const record of records.splice(0)) {
        this.#reach(record.line);
        this.#text += `${this.#writer.write(record)}\r`;
      }
    }
    this.#reach(this.#parser.settledLine);
    const bytes = Buffer.from(`${this.#text}\r`);
    this.#text = '';
    return bytes;
  }

  end(): void {
    if (!this.#writer && this.#missed) throw new DataError({ reason: this.#missed });
    this.#tell();
  }

  #reach(line: number): void {
    if (line <= this.#line) return;
    this.#text += '\n'.repeat(line - this.#line);
    this.#line = line;
  }

  #tell(): void {
    const news = this.#router.news();
    if (news) this.#file.notice(news);
  }
}
