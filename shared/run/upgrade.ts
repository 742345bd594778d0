import { typeName } from '../buffer/types.ts';
import type { ColumnProfile, Schema, SchemaColumn } from '../engine/tree.ts';
import type { Evidence, Shape } from '../flow/model.ts';
import { type Claim, type Restamp, type UnitResult, withUnit } from '../ledger/unit.ts';
import type { Flow } from '../pipeline/model.ts';
import type { SourceFile } from '../storage/storage.ts';
import type { ColumnSummary } from '../summary/summary.ts';
import { type Item, type ItemResult, type Plan, RUN_FORMAT } from './model.ts';

// Run files and item markers of format 1 are those of a flow with one source and one load, whose units are `files`.

type Stored = Record<string, unknown>;

interface File1 extends SourceFile, Pick<Claim, 'replaces'> {
  readonly seqs: readonly number[];
  readonly resumes?: boolean;
}

interface Item1 extends Omit<Item, 'units' | 'loads'> {
  readonly files: readonly number[];
}

interface Plan1 extends Omit<Plan, 'version' | 'units' | 'restamped' | 'evidence' | 'shapes' | 'items'> {
  readonly files: readonly File1[];
  readonly restamped: readonly Restamp[];
  readonly read?: Stored & { readonly snapshot?: string };
  readonly evidence: Evidence;
  readonly shape: Shape & { readonly input?: Schema; readonly inputIsInferred?: boolean };
  readonly items: readonly Item1[];
}

interface Result1 extends Omit<ItemResult, 'loaded' | 'wider'> {
  readonly loaded: readonly (UnitResult & { readonly stepped?: Pick<UnitResult, 'read' | 'filtered' | 'counted'> })[];
  readonly wider?: readonly ColumnProfile[];
}

function isCurrent(stored: unknown): boolean {
  return (stored as { version: number }).version === RUN_FORMAT;
}

export function upgradePlan(stored: unknown, flow: Flow): Plan {
  if (isCurrent(stored)) return stored as Plan;
  const { files, restamped, read, evidence, shape: old, items, ...plan } = stored as Plan1;
  const renamed = (schema: Schema): Schema => ({
    ...schema,
    columns: schema.columns.map((column) =>
      'origin' in column && String(column.origin) === 'file' ? { ...column, origin: 'path' } : column,
    ),
  });
  const shape = { ...old, named: evidence.named, schema: renamed(old.schema) };
  const summaryOf = ({ field }: SchemaColumn): ColumnSummary => ({
    name: field.name,
    type: typeName(field.type),
    from: old.inputIsInferred ? 'inferred' : 'source',
  });
  const input = old.input
    ? { ...shape, schema: renamed(old.input), columns: old.input.columns.map(summaryOf), changes: [] }
    : shape;
  const commitsRows = flow.branches[0].load?.commitRows !== undefined;
  return {
    ...plan,
    version: RUN_FORMAT,
    units: files.map(({ seqs, replaces, resumes, ...rest }) => {
      const claims = seqs.map((seq) => ({ seq, replaces, resumes: resumes ? 1 : undefined }));
      return { ...rest, source: 0, loads: [0], read, claims };
    }),
    restamped: [restamped],
    failures: plan.failures.map((failure) => withUnit(failure)),
    evidence: [evidence],
    shapes: { sources: [input], loads: [shape] },
    items: items.map(({ files: units, partition, ...item }) => ({
      ...item,
      units,
      loads: [0],
      partition: partition && { ...partition, snapshot: read?.snapshot },
      hasCheckpoints: commitsRows || units.some((unit) => files[unit]?.resumes),
    })),
  };
}

export function upgradeResult(stored: unknown): ItemResult {
  if (isCurrent(stored)) return stored as ItemResult;
  const result = stored as Result1;
  return {
    ...result,
    version: RUN_FORMAT,
    loaded: result.loaded.map(({ stepped, ...file }) => ({
      ...withUnit(file, 0),
      ...(stepped ?? { read: file.rows + file.rejected, filtered: 0, counted: {} }),
    })),
    failures: result.failures.map((failure) => withUnit(failure)),
    rejects: result.rejects.map((reject) => withUnit(reject, 0)),
    wider: result.wider && [result.wider],
  };
}
