import type { Field } from '../../buffer/column.ts';
import type { Database, TableName } from '../../databases/database.ts';
import { quoteTable } from '../../databases/sql.ts';
import type { OriginColumn } from '../../engine/flow.ts';
import type { Pipeline } from '../../pipeline/model.ts';

/** An item's `mr_order` starts at its position times this, so that it rises in input order through all items. */
export const ROWS_AN_ITEM = 2 ** 36;

/** What staged rows carry after their own columns. Their text is there only if it is needed. */
export function trackingOf({ rejects }: Pipeline, withText = rejects !== undefined): OriginColumn[] {
  const text: OriginColumn = { origin: 'text', field: { name: 'mr_text', type: { kind: 'bytes' } } };
  return [
    { origin: 'order', field: { name: 'mr_order', type: { kind: 'int64' } } },
    { origin: 'fileIndex', field: { name: 'mr_file', type: { kind: 'int32' } } },
    { origin: 'line', field: { name: 'mr_line', type: { kind: 'int64' } } },
    ...(withText ? [text] : []),
  ];
}

/** A staging table. Its columns are named by their place, so that no name in the data can collide with its own. */
export class Stage {
  readonly table: TableName;
  readonly sql: string;
  readonly fields: readonly Field[];

  constructor(table: TableName, columns: readonly { field: Field }[], pipeline: Pipeline) {
    this.table = table;
    this.sql = quoteTable(table);
    this.fields = [
      // Staged JSON is plain json, whatever the table's column is.
      ...columns.map(({ field }, index) => ({
        ...field,
        name: `c${index}`,
        required: undefined,
        wire: field.type.kind === 'json' ? undefined : field.wire,
      })),
      ...trackingOf(pipeline).map(({ field }) => field),
    ];
  }

  /** A table that is to become the target must be `durable` from the start, as making it so later rewrites it. */
  createSql({ dialect, columnSql }: Database, durable = false): string {
    const columns = this.fields.map((field) => `${field.name} ${columnSql(field, false)}`);
    const kind = this.table.schema === undefined ? 'temporary' : durable ? undefined : 'stage';
    return dialect.createTable(this.table, columns.join(', '), kind);
  }
}

/** The staged rows of the item at a position. */
export function rowsAt(position: number): string {
  return `mr_order BETWEEN ${position * ROWS_AN_ITEM} AND ${(position + 1) * ROWS_AN_ITEM - 1}`;
}
