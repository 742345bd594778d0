import { quoteTable } from '../databases/sql.ts';
import type { Pipeline } from '../pipeline/model.ts';
import type { Mode, TableOverride } from '../pipeline/settings.ts';
import { addUp } from '../summary/merge.ts';
import type { Summary, TableSummary } from '../summary/summary.ts';
import type { Outcome, Outcomes, Part, Programme } from './schedule.ts';
import type { Agenda } from './table-list.ts';

/**
 * Loads each table once its parents have loaded. A replace cannot delete rows that the children still refer to, so
 * such a parent is first upserted (`keep`), and replaced once its children have been (`again`).
 */
export class ManyTables implements Programme {
  readonly #pipeline: Pipeline;
  readonly #agenda: Agenda;

  constructor(pipeline: Pipeline, agenda: Agenda) {
    this.#pipeline = pipeline;
    this.#agenda = agenda;
  }

  ready(ended: Outcomes): Part[] {
    const { tables } = this.#agenda;
    const first = [...tables.entries()].flatMap(([index, { parents }]) => {
      if (isBlocked(ended, index))
        return ended.has(`${index}-keep`) ? [] : this.#part(index, `${index}-keep`, 'upsert');
      return !ended.has(`${index}`) && parents.every((parent) => isIn(ended, parent))
        ? this.#part(index, `${index}`)
        : [];
    });
    if (first.length > 0) return first;
    const left = [...tables.keys()].filter(
      (index) => isBlocked(ended, index) && isIn(ended, index) && !ended.has(`${index}-again`),
    );
    return left
      .filter((index) => !left.some((child) => tables[child].parents.includes(index)))
      .map((index) => this.#part(index, `${index}-again`));
  }

  summary(ended: Outcomes): Summary {
    const { runId, startedAt, tables } = this.#agenda;
    const outcomes = tables.map((_, index): Outcome => {
      const parent = tables[index].parents.find((each) => !isIn(ended, each)) ?? index;
      const cause = `it was not tried, as it refers to ${quoteTable(tables[parent].table)}, which did not load`;
      return (
        ended.get(`${index}-again`) ??
        ended.get(`${index}-keep`) ??
        ended.get(`${index}`) ?? { error: { name: 'RunError', cause } }
      );
    });
    const named = outcomes.map((outcome, index) => ({ name: quoteTable(tables[index].table), ...outcome }));
    const total = addUp(runId, startedAt, named);
    const rerun = total.failures.length > 0 ? [`--resume ${runId} loads only the tables that this run did not`] : [];
    return {
      ...total,
      notices: [...total.notices, ...rerun],
      tables: named.map(
        ({ name, summary, error }, index): TableSummary => ({
          source: name,
          target: tables[index].into,
          state: error ? 'failed' : summary?.files.loaded ? 'loaded' : 'skipped',
          rows: summary?.rows ?? { read: 0, written: 0, rejected: 0, filtered: 0 },
          sourceRows: summary?.counts?.source,
          targetRows: summary?.counts?.target,
        }),
      ),
    };
  }

  #part(index: number, id: string, forced?: Mode): Part {
    const pipeline = this.#pipeline;
    const { source } = pipeline;
    const { table, into, overrides } = this.#agenda.tables[index];
    if (!source.database?.tables) throw new Error('the pipeline has no tables');
    const { tables, ...database } = source.database;
    const merged: TableOverride = Object.assign({}, ...overrides.map((place) => tables.overrides[place]));
    const { pattern, into: _, mode = pipeline.mode, key = pipeline.key, columns = [], ...options } = merged;
    const resume = `${this.#agenda.runId}${forced ? ` (${forced})` : ''}`;
    return {
      id,
      pipeline: {
        ...pipeline,
        source: {
          ...source,
          columns,
          database: { ...database, ...options, table: quoteTable(table), resume, counts: true },
        },
        targets: pipeline.targets.map((target) =>
          target.kind === 'database'
            ? { ...target, table: into }
            : target.kind === 'stdout'
              ? target
              : { ...target, path: `${target.path}/${into}` },
        ),
        mode: forced ?? mode,
        reload: pipeline.reload || forced !== undefined,
        key,
      },
    };
  }
}

function isBlocked(ended: Outcomes, index: number): boolean {
  return ended.get(`${index}`)?.error?.name === 'StillReferred';
}

/** Whether the table has the rows that its children will refer to. */
function isIn(ended: Outcomes, index: number): boolean {
  const outcome = ended.get(isBlocked(ended, index) ? `${index}-keep` : `${index}`);
  return outcome !== undefined && !outcome.error;
}
