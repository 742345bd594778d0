import type { Flow, TypedTask } from '../../engine/flow.ts';
import type { Batch, FileReport } from '../../engine/pass.ts';
import { TypedPass } from '../../engine/typed-pass.ts';
import type { Context } from '../../run/context.ts';
import type { ItemReader } from '../../run/flow.ts';
import type { FileResult, Item, ItemResult } from '../../run/model.ts';
import { ROWS_AN_ITEM } from '../../targets/table/staging.ts';
import type { SourceAccess } from './access.ts';
import type { Rows, TableRead, Watermark } from './model.ts';
import { RelationSql } from './sql.ts';
import { fromFloor } from './watermark.ts';
import { MAY_BE_SEEN, REMEMBERED, WAS_NEWEST, Window } from './window.ts';

const UNCLEAR =
  'has rows that were changed or deleted and others that may be new, all with one cursor value, and with no key they cannot be told apart; set `key`, and run once with --mode upsert or replace';

/** The rows that a run reads, in all its partitions. */
export function rowsOf({ increment, columns }: Pick<TableRead, 'increment' | 'columns'>): Rows | undefined {
  return (
    increment &&
    fromFloor(increment.cursor, !columns[increment.cursor].field.required, increment.last?.floor, increment.next.upTo)
  );
}

/** One reading of a table, a query or a partition of either. */
export class TableReader implements ItemReader {
  readonly files: ReadonlyMap<number, FileReport>;
  readonly misfit = false;
  again = false;
  readonly #context: Context;
  readonly #read: TableRead;
  readonly #item: Item;
  readonly #pass: TypedPass;
  readonly #report: FileReport;
  readonly #window: Window | undefined;
  readonly #changed: Set<string>;

  /** `changed` is what earlier attempts have learnt, and what this one adds to. */
  constructor(context: Context, read: TableRead, item: Item, flow: Flow, changed: Set<string>) {
    this.#context = context;
    this.#read = read;
    this.#item = item;
    this.#pass = new TypedPass({ ...flow, firstOrder: item.position * ROWS_AN_ITEM }, context);
    this.#report = this.#pass.report(flow.file ?? 0);
    this.files = this.#pass.files;
    this.#changed = changed;
    this.#window = read.increment && new Window(read.increment, read.columns, changed);
  }

  async *batches(): AsyncIterable<Batch> {
    const context = this.#context;
    const access = await context.source();
    const pass = this.#pass;
    for await (const batch of pass.read(this.#tasks(access), {
      isSource: true,
      interrupt: () => access.disconnect(),
    })) {
      // How much there is to read shows only as it comes.
      context.pool.grow(context.workersFor(pass.bytes));
      context.options.onProgress?.({
        rows: this.#report.rows,
        bytes: pass.bytes,
        totalBytes: Math.max(pass.bytes, this.#item.partition?.bytes ?? this.#read.bytes ?? 0),
      });
      yield batch;
    }
    const { changed = [], unclear = [] } =
      (this.#report.done && context.pipeline.mode === 'append' && this.#window?.changes()) || {};
    if (unclear.length > 0) this.#report.fault = { reason: UNCLEAR };
    for (const value of changed) this.#changed.add(value);
    this.again = changed.length > 0 && unclear.length === 0;
  }

  result(file: number): FileResult {
    const { rows, rounded, rejects, stepped } = this.#report;
    const notices =
      this.#changed.size > 0 ? ['some rows have changed while their cursor has not, and were not loaded again'] : [];
    return {
      file,
      rows,
      rounded,
      rejected: rejects.length,
      notices,
      stepped,
      bytes: this.#pass.bytes,
      watermark: this.#window?.watermark,
    };
  }

  reached(): ItemResult['reached'] {
    return this.#item.partition && { end: 0, lines: this.#pass.rows };
  }

  async *#tasks(access: SourceAccess): AsyncIterable<Omit<TypedTask, 'above'>> {
    const { columns, snapshot, increment } = this.#read;
    const sql = new RelationSql(access, this.#read);
    const where = sql.where(rowsOf(this.#read), this.#item.partition?.rows);
    const bit = (value: number, { floor, upTo }: Pick<Watermark, 'floor' | 'upTo'>, cursor: number): string =>
      `CASE WHEN ${sql.where(fromFloor(cursor, true, floor, upTo))} THEN ${value} ELSE 0 END`;
    const tag =
      increment &&
      [
        bit(REMEMBERED, increment.next, increment.cursor),
        ...(increment.last ? [bit(MAY_BE_SEEN, increment.last, increment.cursor)] : []),
        ...(increment.last?.keyed === false && increment.last.upTo !== undefined
          ? [bit(WAS_NEWEST, { floor: { value: increment.last.upTo }, upTo: increment.last.upTo }, increment.cursor)]
          : []),
      ].join(' + ');
    const order = increment?.versionsOf && sql.rising(increment.cursor);
    const { relation, params } = sql;
    const selection = {
      relation,
      columns,
      where,
      order,
      tag,
      params,
      snapshot,
      firstRows: access.options.firstRows,
      batchBytes: () => this.#context.sizes.pieceBytes,
    };
    for await (const { bad, ...buffer } of (await access.session()).read(selection))
      yield { buffer, bad, skipped: this.#window?.sift(buffer) };
  }
}
