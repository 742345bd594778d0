import type { TableAddress } from '../../databases/index.ts';
import { quoteTable } from '../../databases/sql.ts';
import type { Resources } from '../../engine/runtime.ts';
import type { Tree } from '../../engine/tree.ts';
import type { Reading } from '../../flow/model.ts';
import type { Unit } from '../../ledger/unit.ts';
import { MAIN } from '../../pipeline/flows.ts';
import type { DatabaseSource } from '../../pipeline/settings.ts';
import { listFreshRead } from '../reads.ts';
import type {
  Cutting,
  Described,
  ListRequest,
  RunIdentity,
  Selection,
  Slice,
  Source,
  SourceContext,
} from '../source.ts';
import { needsSameOrder } from '../source.ts';
import { SourceAccess } from './access.ts';
import { placeOf } from './columns.ts';
import { describeSource } from './describe.ts';
import { listIncrements } from './increments.ts';
import { tableReadOf } from './model.ts';
import { readTable } from './reader.ts';
import { partitionsOf } from './split.ts';
import { RelationSql } from './sql.ts';

/** A table or a query. Each read of it is one unit. */
export class TableSource implements Source {
  readonly isText = false;
  readonly #context: SourceContext;
  readonly #access: SourceAccess;
  #described: Awaited<ReturnType<typeof describeSource>> | undefined;
  /** For each slice, what readings of it have learnt for the next. See `Window`. */
  readonly #changed = new Map<string, Set<string>>();

  static async open(context: SourceContext, options: DatabaseSource): Promise<TableSource> {
    return new TableSource(context, await SourceAccess.open(options, context.flow.stallSeconds));
  }

  private constructor(context: SourceContext, access: SourceAccess) {
    this.#context = context;
    this.#access = access;
  }

  async list(requests: readonly ListRequest[], run: RunIdentity): Promise<Selection[]> {
    const [context, access] = [this.#context, this.#access];
    const { described } = await this.#describe();
    const { table, columns, primaryKey, bytes } = described;
    const { cursor, resume, query } = access.options;

    const values = query?.values.length ? ` with ${JSON.stringify(query.values)}` : '';
    const what = table ? quoteTable(table) : `the query${values}`;
    // Two branches may read the same table. Ledgers of format 1 name the main branch too, if the flow had others or a sort.
    const names = [...(context.branch === MAIN ? [what] : []), `${what} as ${context.branch}`];
    const selections =
      cursor === undefined
        ? await listFreshRead(names, requests, run, context.flow, resume)
        : await listIncrements(context, access, described, names, requests, run);

    const mayResume =
      requests.some(({ load }) => needsSameOrder(load)) ||
      selections.some(({ units }) => units[0]?.claims[0]?.resumes !== undefined);
    const sorted = [...(cursor === undefined ? [] : [cursor]), ...primaryKey].map((name) =>
      placeOf(columns, name, 'the column'),
    );
    const order = mayResume ? [...new Set(sorted)].filter((place) => columns[place].sortable) : undefined;
    return selections.map((selection) => ({
      ...selection,
      units: selection.units.map((unit) => ({
        ...unit,
        read: { table, columns, primaryKey, bytes, ...(unit.read as object), order },
      })),
    }));
  }

  async describe(): Promise<Described> {
    return { evidence: (await this.#describe()).evidence, failures: [] };
  }

  async split(all: readonly Unit[], units: readonly number[], cutting: Cutting): Promise<Slice[]> {
    const { described } = await this.#describe();
    const partitions = await partitionsOf(this.#context, this.#access, tableReadOf(all[units[0]]), described, cutting);
    return partitions.length > 0 ? partitions.map((partition) => ({ units, partition })) : [{ units }];
  }

  weigh(_: readonly Unit[], { partition }: Slice): number {
    return partition?.bytes ?? 0;
  }

  read(all: readonly Unit[], { units: [unit], partition }: Slice, tree: Tree, resources: Resources): Reading {
    const key = JSON.stringify([unit, partition?.rows]);
    const changed = this.#changed.get(key) ?? new Set();
    this.#changed.set(key, changed);
    return readTable(
      this.#context,
      this.#access,
      { read: tableReadOf(all[unit]), partition, changed },
      { ...tree, unit },
      resources,
    );
  }

  async count(): Promise<number> {
    return new RelationSql(this.#access, (await this.#describe()).described).count();
  }

  async address(): Promise<TableAddress | undefined> {
    const { table } = (await this.#describe()).described;
    const { kind, connection } = this.#access.options;
    return table && { kind, connection, name: quoteTable(table) };
  }

  disconnect(): Promise<void> {
    return this.#access.disconnect();
  }

  close(): Promise<void> {
    return this.#access.close();
  }

  async #describe(): ReturnType<typeof describeSource> {
    this.#described ??= await describeSource(this.#access, this.#context.options);
    return this.#described;
  }
}
