import type { ColumnType } from '../../buffer/types.ts';
import type { Connection, Refusal, Refused, TableColumn } from '../../databases/database.ts';
import type { Dialect, Values } from '../../databases/dialect.ts';
import { oneOf, quote, quoteTable } from '../../databases/sql.ts';
import { RunError, show } from '../../errors.ts';
import { uniqueId } from '../../ids.ts';
import type { Dimension } from '../../pipeline/settings.ts';
import type { TableAccess } from './access.ts';
import { isNumbered, type Roles, rolesOf } from './dimension-columns.ts';
import type { Publication } from './publication.ts';
import type { Stage } from './staging.ts';
import type { Columns, Statements } from './statements.ts';
import type { Merger, UpsertTables } from './upsert.ts';

const own = ({ field }: TableColumn, alias = 't'): string => `${alias}.${quote(field.name)}`;
const among = (columns: readonly TableColumn[], { field }: TableColumn): boolean =>
  columns.some((column) => column.field.name === field.name);

/**
 * Writes the winners of an upsert as versions, in the same few statements however many rows a key has. The rows of a
 * key are put in order of time. Each whose history columns differ from the one before starts a span, and each span
 * becomes a version. Span 0 goes on with the version that is current.
 */
export class Versions implements Merger {
  /** The column of the rows that gives their time. Without it, all have the start of the run. */
  readonly time: string | undefined;
  /** The columns that are filled in here. */
  readonly supplied: readonly string[];
  readonly #access: TableAccess;
  readonly #publication: Publication;
  readonly #session: Connection;
  readonly #dialect: Dialect;
  readonly #dimension: Dimension;
  readonly #sql: Statements;
  readonly #key: readonly string[];
  readonly #columns: Columns;
  readonly #roles: Roles;
  /** The table's columns that the rows lack, and that a new version takes over from the last. */
  readonly #carried: Columns;
  readonly #tables = { rows: '', spans: '' };
  readonly #drops: string[] = [];
  readonly #upserting: UpsertTables;

  constructor(
    access: TableAccess,
    publication: Publication,
    dimension: Dimension,
    all: readonly TableColumn[],
    columns: Columns,
    sql: Statements,
    upserting: UpsertTables,
  ) {
    this.#access = access;
    this.#publication = publication;
    this.#session = publication.session;
    this.#dialect = access.database.dialect;
    this.#dimension = dimension;
    this.#sql = sql;
    this.#key = publication.plan.shape.key;
    this.#columns = columns;
    this.#upserting = upserting;
    this.#roles = rolesOf(access.database, dimension, all, columns);
    const { validFrom, validTo, current, surrogateKey, history, fixed } = this.#roles;
    this.time = validFrom && among(columns, validFrom) ? validFrom.field.name : undefined;
    const filled = [validFrom, validTo, current, surrogateKey].flatMap((column) => column ?? []);
    this.#carried = all
      .filter((column) => !among([...columns, ...filled], column) && !column.identity && !column.unwritable)
      .filter((column) => !column.hasDefault || among([...history, ...fixed], column))
      .map((column, index) => ({ ...column, staged: `s.k${index}`, lackedBy: [] }));
    this.supplied = [...filled, ...this.#carried].flatMap(({ field }) => (sql.has(field.name) ? [] : field.name));
  }

  async open(): Promise<void> {
    const { columnSql } = this.#access.database;
    const dialect = this.#dialect;
    const moment = (this.#roles.validFrom ?? this.#roles.validTo)?.field;
    const definitions = [
      ...this.#upserting.fields.map((field) => `${field.name} ${columnSql(field, false)}`),
      ...this.#carried.map(({ field, staged }) => `${staged.slice(2)} ${columnSql(field, false)}`),
      ...['mr_from', 'mr_to'].map((name) => `${name} ${moment ? columnSql(moment, false) : dialect.types.bigint}`),
      ...['mr_nth', 'mr_before', 'mr_last', 'mr_known', 'mr_span'].map((name) => `${name} ${dialect.types.bigint}`),
    ];
    for (const name of ['rows', 'spans'] as const) {
      const table = this.#access.temporary(`${name}_${uniqueId()}`);
      this.#tables[name] = quoteTable(table);
      if (dialect.transactionalDdl) this.#drops.push(dialect.dropTable(table));
      else (await this.#access.shared.transaction()).afterwards([dialect.dropTable(table)]);
      await this.#session.run(dialect.createTable(table, definitions.join(', '), 'temporary'));
    }
  }

  async close(): Promise<void> {
    for (const statement of this.#drops) await this.#session.run(statement);
  }

  /** The staged rows that have no time, that change a fixed column, or whose key has several current versions. */
  async refusals(stage: Stage): Promise<Refusal[]> {
    const [sql, key] = [this.#sql, this.#key];
    const found: Refusal[] = [];
    const most = (this.#access.flow.rejects?.maxErrors ?? 0) + 1;
    const refuse = async (column: string, reason: string, from: string): Promise<void> => {
      const rows = await this.#session.select<{ mr_order: number }>(
        `SELECT mr_order FROM (SELECT s.mr_order, dense_rank() OVER (PARTITION BY s.mr_file ORDER BY s.mr_order) AS nth FROM ${from}) n WHERE nth <= ${most}`,
      );
      for (const { mr_order: order } of rows) found.push({ order, column, reason });
    };
    if (this.time !== undefined) {
      const reason = 'is missing, and gives the time from which the row is valid';
      await refuse(this.time, reason, `${stage.sql} s WHERE ${sql.staged(this.time)} IS NULL`);
    }
    const held = `${sql.table} t WHERE ${this.#isCurrent()} AND ${sql.matches(key)}`;
    const names = key.map((name) => `t.${quote(name)}`).join(', ');
    await refuse(
      key[0],
      'has several current versions in the table; close all but one',
      `${stage.sql} s JOIN (SELECT ${names} FROM ${sql.table} t WHERE ${this.#isCurrent()}
        AND EXISTS (SELECT 1 FROM ${stage.sql} s WHERE ${sql.matches(key)}) GROUP BY ${names} HAVING count(*) > 1) t ON ${sql.matches(key)}`,
    );
    for (const column of this.#columns.filter((each) => among(this.#roles.fixed, each))) {
      const { name } = column.field;
      const hasIt = column.lackedBy.length > 0 ? `NOT ${oneOf('s.mr_file', column.lackedBy)}` : '1 = 1';
      await refuse(
        name,
        'differs from the value in the table, and the column is fixed',
        `${stage.sql} s WHERE ${hasIt} AND EXISTS (SELECT 1 FROM ${held} AND ${this.#differs([column])})`,
      );
      const firsts = `SELECT s.*, min(s.mr_order) OVER (PARTITION BY ${sql.compared(key)}) AS mr_first
        FROM ${stage.sql} s WHERE ${hasIt} AND NOT EXISTS (SELECT 1 FROM ${held})`;
      await refuse(
        name,
        'differs from the value in an earlier row of its key, and the column is fixed',
        `(${firsts}) s JOIN ${stage.sql} p ON p.mr_order = s.mr_first WHERE s.mr_order > s.mr_first AND ${this.#differs([column], 'p')}`,
      );
    }
    return found;
  }

  /** A part that is written makes the rows of earlier times late, so parts need each key's rows in order of time. */
  async checkSorted(stage: Stage, refused: Refused): Promise<void> {
    if (this.time === undefined) return;
    const time = this.#sql.staged(this.time);
    const before = `lag(${time}) OVER (PARTITION BY ${this.#sql.compared(this.#key)} ORDER BY s.mr_order)`;
    const unsorted = `SELECT 1 AS found FROM (SELECT ${time} AS mr_from, ${before} AS mr_before FROM ${stage.sql} s) n WHERE mr_before > mr_from`;
    if ((await this.#session.select(this.#dialect.limit(unsorted, 1))).length === 0) return;
    throw new RunError(
      `${this.#sql.table} refused a row (${refused.message}), and nothing was loaded; to have it named or rejected with no version lost, sort the rows by ${show(this.time)}, as a \`sort\` step does`,
    );
  }

  async write(written: Columns): Promise<number> {
    const [session, dialect, sql, key] = [this.#session, this.#dialect, this.#sql, this.#key];
    const { rows, spans } = this.#tables;
    const { validFrom, validTo, current, history, fixed, insertOnly } = this.#roles;
    const isCurrent = this.#isCurrent();
    const late = await this.#number();

    const lacked = [...this.#columns.filter((column) => !among(written, column)), ...this.#carried];
    const taken: Values = lacked.map((column) => [column.staged.slice(2), own(column)]);
    const known = { table: rows, alias: 's', from: `${sql.table} t`, on: `${sql.matches(key)} AND ${isCurrent}` };
    await session.run(dialect.update(known, [['mr_known', '1'], ['mr_span', '0'], ...taken]));

    const tracked = written.filter((column) => among(history, column));
    if (tracked.length > 0) {
      // A version that has lasted no time is put right, in place of being followed by another.
      if (validFrom)
        await this.#overwrite(rows, 's.mr_nth = 1', tracked, `${isCurrent} AND s.mr_from <= ${own(validFrom)}`);
      const changed = { ...known, on: `s.mr_nth = 1 AND ${known.on} AND ${this.#differs(tracked)}` };
      await session.run(dialect.update(changed, [['mr_span', '1']]));
      const on = `p.mr_order = s.mr_before AND ${this.#differs(tracked, 'p')}`;
      if (this.time !== undefined)
        await session.run(
          dialect.update({ table: rows, alias: 's', from: `${this.#upserting.winners} p`, on }, [['mr_span', '1']]),
        );
    }
    await this.#gatherSpans();

    const plain = written.filter(
      (column) =>
        ![...key, this.time].includes(column.field.name) &&
        !among([...history, ...fixed, ...insertOnly], column) &&
        !column.identity,
    );
    const everywhere = this.#dimension.overwrite === 'all';
    if (!everywhere) await this.#overwrite(spans, 's.mr_span = 0', plain, isCurrent);
    const closing: Values = [
      ...(validTo ? [[quote(validTo.field.name), 's.mr_from'] as const] : []),
      ...(current ? [[quote(current.field.name), this.#flag(0)] as const] : []),
    ];
    if (tracked.length > 0) await this.#update(spans, 's.mr_span = 1 AND s.mr_known = 1', closing, isCurrent);
    // A new key leaves to their defaults the columns that it lacks.
    if (lacked.length > 0) await this.#insert('s.mr_known = 1', [...written, ...lacked]);
    await this.#insert(lacked.length > 0 ? 's.mr_known = 0' : '1 = 1', written);
    if (everywhere) await this.#overwrite(spans, 's.mr_last = 1', plain, '1 = 1');
    return late;
  }

  /** Puts the winners of each key in order. Returns how many are left out, as older than what the table has. */
  async #number(): Promise<number> {
    const [session, dialect, sql] = [this.#session, this.#dialect, this.#sql];
    const { winners, fields } = this.#upserting;
    const { rows } = this.#tables;
    const { validFrom, validTo } = this.#roles;
    const moment = validFrom ?? validTo;
    let [late, from, params] = [0, 'NULL', [] as string[]];
    if (this.time !== undefined && validFrom) {
      from = sql.staged(this.time);
      const ended = validTo ? ` OR (${own(validTo)} > ${from} AND ${this.#hasEnded(validTo)})` : '';
      const later = `EXISTS (SELECT 1 FROM ${sql.table} t WHERE ${sql.matches(this.#key)} AND (${own(validFrom)} > ${from}${ended}))`;
      late = await session.run(dialect.deleteWhere(winners, 's', later));
    } else if (moment) {
      const [binding, { type }] = [this.#access.database.binding, moment.field];
      from = binding.value('$1', type);
      params = [binding.text(momentText(this.#publication.plan.startedAt, type), type)];
    }
    const byKey = `PARTITION BY ${sql.compared(this.#key)}`;
    const inOrder = `${byKey} ORDER BY ${this.time === undefined ? 's.mr_order' : from}`;
    const names = fields.map(({ name }) => name);
    await session.run(`DELETE FROM ${rows}`);
    await session.run(
      `INSERT INTO ${rows} (${names.join(', ')}, mr_from, mr_nth, mr_before, mr_known, mr_span)
        SELECT ${names.map((name) => `s.${name}`).join(', ')}, ${from}, row_number() OVER (${inOrder}), lag(s.mr_order) OVER (${inOrder}), 0,
          CASE WHEN row_number() OVER (${inOrder}) = 1 THEN 1 ELSE 0 END FROM ${winners} s`,
      params,
    );
    if (dialect.analyze) await session.run(dialect.analyze(rows));
    return late;
  }

  /** Keeps the last row of each span, with the times at which the span starts and ends. */
  async #gatherSpans(): Promise<void> {
    const { rows, spans } = this.#tables;
    const byKey = `PARTITION BY ${this.#sql.compared(this.#key)}`;
    const names = [
      ...this.#upserting.fields.map(({ name }) => name),
      ...this.#carried.map(({ staged }) => staged.slice(2)),
      'mr_nth',
      'mr_known',
    ];
    const counted = `SELECT s.*, sum(s.mr_span) OVER (${byKey} ORDER BY s.mr_nth ROWS UNBOUNDED PRECEDING) AS mr_count FROM ${rows} s`;
    const bounded = `SELECT s.*, min(s.mr_from) OVER (${byKey}, s.mr_count) AS mr_start, max(s.mr_nth) OVER (${byKey}, s.mr_count) AS mr_end FROM (${counted}) s`;
    const next = (value: string): string => `lead(${value}) OVER (${byKey} ORDER BY s.mr_nth)`;
    const list = names.map((name) => `s.${name}`).join(', ');
    await this.#session.run(`DELETE FROM ${spans}`);
    await this.#session.run(
      `INSERT INTO ${spans} (${names.join(', ')}, mr_span, mr_from, mr_to, mr_last) ${
        this.time === undefined
          ? `SELECT ${list}, s.mr_span, s.mr_from, s.mr_to, 1 FROM ${rows} s`
          : `SELECT ${list}, s.mr_count, s.mr_start, ${next('s.mr_start')}, CASE WHEN ${next('s.mr_nth')} IS NULL THEN 1 ELSE 0 END
              FROM (${bounded}) s WHERE s.mr_nth = s.mr_end`
      }`,
    );
    if (this.#dialect.analyze) await this.#session.run(this.#dialect.analyze(spans));
  }

  async #insert(where: string, columns: Columns): Promise<void> {
    const { validFrom, validTo, current, surrogateKey } = this.#roles;
    const values = columns.flatMap((column) =>
      column.field.name === this.time ? [] : { column: column as TableColumn, value: given(column) },
    );
    if (validFrom) values.push({ column: validFrom, value: 's.mr_from' });
    if (validTo) {
      const value = validTo.field.required ? `coalesce(s.mr_to, ${this.#day('9999-12-31', validTo)})` : 's.mr_to';
      values.push({ column: validTo, value });
    }
    if (current)
      values.push({
        column: current,
        value: `CASE WHEN s.mr_last = 1 THEN ${this.#flag(1)} ELSE ${this.#flag(0)} END`,
      });
    const order = 'ORDER BY s.mr_span, s.mr_order';
    if (surrogateKey && !isNumbered(surrogateKey)) {
      // The run has the table to itself. Numbers below 1 are by custom those of rows for the unknown.
      const highest = `SELECT coalesce(max(${own(surrogateKey)}), 0) FROM ${this.#sql.table} t WHERE ${own(surrogateKey)} > 0`;
      values.push({ column: surrogateKey, value: `(${highest}) + row_number() OVER (${order})` });
    }
    const from = `FROM ${this.#tables.spans} s WHERE s.mr_span > 0 AND ${where} ${order}`;
    const { fastLoad } = this.#access.options;
    await this.#session.run(this.#dialect.insert({ table: this.#publication.table, columns: values, from, fastLoad }));
  }

  /** Sets columns in those versions where one differs. */
  async #overwrite(from: string, where: string, columns: Columns, versions: string): Promise<void> {
    const sets = [
      columns.filter(({ referenced }) => !referenced),
      ...columns.flatMap((each) => (each.referenced ? [[each]] : [])),
    ];
    for (const set of sets.filter(({ length }) => length > 0)) {
      const values: Values = set.map((column) => [quote(column.field.name), given(column)]);
      await this.#update(from, where, values, `${versions} AND ${this.#differs(set)}`);
    }
  }

  #update(from: string, where: string, set: Values, only: string): Promise<number> {
    const on = `${where} AND ${this.#sql.matches(this.#key)}`;
    return this.#session.run(
      this.#dialect.update({ table: this.#sql.table, alias: 't', from: `${from} s`, on }, set, only),
    );
  }

  /** The row `s` differs from the version `t`, or from the staged row `p`. */
  #differs(columns: Columns, other: 't' | 'p' = 't'): string {
    const conditions = columns.map((column) => {
      const { field, staged } = column;
      const [a, b] = [given(column), other === 't' ? own(column) : given({ ...column, staged: `p${staged.slice(1)}` })];
      return `(${a} IS NULL AND ${b} IS NOT NULL) OR (${a} IS NOT NULL AND ${b} IS NULL) OR ${this.#unequal(a, b, field)}`;
    });
    return `(${conditions.join(' OR ')})`;
  }

  #unequal(a: string, b: string, field: TableColumn['field']): string {
    const dialect = this.#dialect;
    const large = dialect.unequalLarge?.(a, b, field);
    if (large) return large;
    const loose = this.#sql.loose.get(field.name);
    const by = (form: (value: string) => string): string => `${form(a)} <> ${form(b)}`;
    const { type } = field;
    if (type.kind === 'text' || type.kind === 'json')
      return by((value) => dialect.exact(loose?.padded ? `rtrim(${value})` : value));
    // Two offsets may give one instant.
    const finer = type.kind === 'timestamptz' ? (value: string) => dialect.shown(value, type) : loose?.exact;
    return `${a} <> ${b}${finer ? ` OR ${by(finer)}` : ''}`;
  }

  #isCurrent(): string {
    const { current, validTo } = this.#roles;
    if (current) return `${own(current)} = ${this.#flag(1)}`;
    return validTo ? `(${own(validTo)} IS NULL OR NOT (${this.#hasEnded(validTo)}))` : '1 = 1';
  }

  /** A time in the year 9999 stands for no end. */
  #hasEnded(validTo: TableColumn): string {
    return validTo.field.nearOnly ? '1 = 1' : `${own(validTo)} < ${this.#day('9999-01-01', validTo)}`;
  }

  #day(day: string, { field: { type } }: TableColumn): string {
    const binding = this.#access.database.binding;
    return binding.value(`'${binding.text(momentText(Date.parse(day), type), type)}'`, type);
  }

  #flag(value: 0 | 1): string {
    if (this.#dimension.flags) return `'${this.#dimension.flags[1 - value]}'`;
    return this.#roles.current?.field.type.kind === 'bool'
      ? `CAST(${value} AS ${this.#dialect.types.flag})`
      : `${value}`;
  }
}

function given({ cast, staged }: Columns[number]): string {
  return cast?.(staged) ?? staged;
}

/** A moment in UTC, cut to what the type keeps. */
function momentText(milliseconds: number, type: ColumnType): string {
  const text = new Date(milliseconds).toISOString();
  if (!('precision' in type)) return text.slice(0, 10);
  const kept = text.slice(0, type.precision === 0 ? 19 : 20 + Math.min(type.precision, 3));
  return type.kind === 'timestamptz' ? `${kept}Z` : kept;
}
