import type { Field } from '../buffer/column.ts';
import { emptyProfile } from '../buffer/text/profile.ts';
import { settle } from '../buffer/text/reading.ts';
import { nameKey, TEXT } from '../buffer/types.ts';
import { inputOf } from '../engine/converter.ts';
import type { ReadColumn } from '../engine/flow.ts';
import { ConfigError, show } from '../errors.ts';
import { formatFor } from '../formats/index.ts';
import { spellingOf } from '../formats/spelling-options.ts';
import { referenceOf } from '../pipeline/flows.ts';
import type { Pipeline } from '../pipeline/model.ts';
import type { Context } from '../run/context.ts';
import type { Evidence, Plan, Shape } from '../run/model.ts';
import { type Findings, scan } from '../sources/files/scan.ts';
import type { SourceFile } from '../storage/storage.ts';
import type { Target } from '../targets/target.ts';
import { Chain, labelled, type Program } from '../transforms/chain.ts';
import { becomesText, passedFrom } from '../transforms/lineage.ts';
import { buildReference } from '../transforms/lookup.ts';
import type { Step } from '../transforms/model.ts';
import type { FlowField } from '../transforms/step.ts';
import { fileColumnOf, type Inspected, shapeOf } from './shape.ts';

type Run = Pick<Plan, 'evidence' | 'startedAt'>;

/** A target, with the steps that lie between a source and it. */
export interface Downstream {
  readonly targets: readonly Inspected[];
  readonly steps: readonly Step[];
}

/** Steps with what they need. A lookup's reference is read once in a process, and shared by its threads. */
export async function programOf(context: Context, steps: readonly Step[], startedAt: number): Promise<Program> {
  const { source, variables } = context.pipeline;
  const { dateOrder, timeZone } = source;
  const references: Record<string, Program['references'][string]> = {};
  const scripts: Record<string, Program['scripts'][string]> = {};
  for (const step of steps) {
    if (step.kind === 'script')
      scripts[step.label] = await context.once(step, async () =>
        (await import('../transforms/script.ts')).compileScript(step.path),
      );
    const reference = referenceOf(step);
    if (step.kind !== 'lookup' || !reference) continue;
    references[step.label] = await context.once(step, async () => {
      const { readWhole } = await import('../run/graph/input.ts');
      return labelled(step, () => readWhole(context, reference, startedAt, (stream) => buildReference(step, stream)));
    });
    context.meter.referred(step.label, references[step.label].read);
  }
  const bare = steps.map((step) => (step.kind === 'lookup' ? { ...step, source: undefined } : step));
  return {
    steps: bare,
    references,
    scripts,
    setting: { variables, startedAt, timeZone, dateOrder },
    rules: spellingOf(source),
  };
}

export function noticesOf({ references }: Program): string[] {
  return Object.entries(references).flatMap(([label, { notices }]) => notices.map((notice) => `${label}: ${notice}`));
}

/**
 * How a source is read for steps. As with none, declared types win, then those of the columns of existing tables that
 * its values reach untouched, then what the values show.
 */
export function inputShape(
  pipeline: Pipeline,
  evidence: Evidence,
  downstream: readonly Downstream[],
  own = pipeline.steps,
): Shape {
  const { source } = pipeline;
  const seen = new Set(evidence.profiles.map(({ name }) => nameKey(name)));
  const absent = evidence.named === false ? [] : source.columns.filter(({ name }) => !seen.has(nameKey(name)));
  const profiles = [...evidence.profiles, ...absent.map(({ name }) => ({ name, profile: emptyProfile() }))];
  const hints = downstream.flatMap(({ targets, steps }) =>
    targets.flatMap(({ columns = [] }) =>
      columns.map((column) => ({ column, key: passedFrom(column.field.name, steps) })),
    ),
  );
  const columns = evidence.profiles.flatMap(({ name, type }) => {
    const reached: { field: Pick<Field, 'type'>; inferred?: boolean }[] = type
      ? []
      : becomesText(name, own)
        ? [{ field: { type: TEXT } }]
        : hints.filter(({ key }) => key === nameKey(name)).map(({ column }) => column);
    // Text keeps a value as it was written, and can still become what the other targets want.
    const { field, inferred } = reached.find((column) => column.field.type.kind === 'text') ?? reached[0] ?? {};
    const isDeclared = source.columns.some((column) => nameKey(column.name) === nameKey(name));
    const kept =
      field && 'precision' in field.type && field.type.kind !== 'decimal'
        ? { ...field.type, precision: 9 }
        : field?.type;
    return kept && !isDeclared ? [{ field: { name, type: kept }, hasDefault: false, bulk: true, inferred }] : [];
  });
  const all = downstream.flatMap(({ targets }) => targets);
  const keepsJson = all.length > 0 && all.every(({ target }) => target.keepsJson);
  const target = { name: 'the steps', keepsJson, hold: (name, { type }) => ({ name, type }) } as Target;
  const mode = pipeline.mode === 'replace' ? 'replace' : 'append';
  const shape = shapeOf({ ...pipeline, mode, key: [], newColumns: 'add' }, { ...evidence, profiles }, [
    { target, columns: columns.length > 0 ? columns : undefined },
  ]);
  // Steps see every digit of a second. The target rounds and counts.
  const read = shape.schema.columns.map((column) => ('key' in column ? { ...column, optional: true } : column));
  const notices = shape.notices.filter((notice) => !/ was (added|widened) /.test(notice));
  return { ...shape, schema: { ...shape.schema, columns: read }, changes: [], notices };
}

/** What steps give, as the evidence from which a target is shaped. */
export function evidenceAfter(
  fields: readonly FlowField[],
  steps: readonly Step[],
  inputs: readonly Shape[],
  before: Pick<Evidence, 'named' | 'key'>,
): Evidence {
  const inferred = inputs.some(isInferred) || steps.some(({ kind }) => kind === 'lookup');
  const read = new Map(
    inputs.flatMap(({ schema }) => schema.columns.map((column) => [nameKey(column.field.name), column] as const)),
  );
  const profiles = fields.map(({ name, type }) => {
    const from = read.get(passedFrom(name, steps) ?? '');
    return {
      name,
      type,
      inferred,
      passes: from && nameKey(from.field.name),
      profile: from && 'key' in from ? from.profile : emptyProfile(),
    };
  });
  const key = before.key?.flatMap((name) => profiles.find(({ passes }) => passes === nameKey(name))?.name ?? []);
  return {
    named: before.named,
    settled: true,
    stepped: true,
    profiles,
    key: key?.length === before.key?.length ? key : undefined,
  };
}

function isInferred({ columns }: Shape): boolean {
  return columns.some(({ from }) => from === 'inferred');
}

/** A type error in a step is often due to one odd value, which made its column text. */
export function withHint(error: unknown, inputs: readonly Shape[]): unknown {
  if (!(error instanceof ConfigError) || !/\b(text|string|DT_WSTR)\b/.test(error.message)) return error;
  // The lines after the first have the expression, and the first has words that a short name may be a part of.
  const [first, ...rest] = error.message.toLowerCase().split('\n');
  const words = (text: string): string => ` ${text.replace(/[^\p{L}\p{N}_]+/gu, ' ').trim()} `;
  const isNamed = (name: string): boolean =>
    words(rest.join(' ')).includes(words(nameKey(name))) || first.includes(show(nameKey(name)));
  const named = inputs
    .flatMap(({ columns }) => columns)
    .find(({ name, type, from }) => type === 'text' && (from === 'inferred' || from === 'target') && isNamed(name));
  if (!named) return error;
  if (named.from === 'target')
    return new ConfigError(
      `${error.message}\nThe column ${show(named.name)} is text, as it is in the target's table. Give it another type under \`columns\`.`,
    );
  return new ConfigError(
    `${error.message}\nThe column ${show(named.name)} is text, as no other type fits all its values. Give it one under \`columns\` to have those named that do not.`,
  );
}

export async function throughSteps(
  context: Context,
  { evidence, startedAt }: Run,
  targets: readonly Inspected[],
): Promise<{ input: Shape; output: Evidence; notices: string[] }> {
  const { pipeline } = context;
  const { steps } = pipeline;
  const input = inputShape(pipeline, evidence, [{ targets, steps }]);
  const program = await programOf(context, steps, startedAt);
  const { fields } = await Chain.compile(program, inputOf({ input: input.schema })).catch((error) =>
    Promise.reject(withHint(error, [input])),
  );
  return {
    input,
    output: evidenceAfter(fields, steps, [input], evidence),
    notices: [...input.notices, ...noticesOf(program)],
  };
}

export async function shapeWithSteps(context: Context, run: Run, targets: readonly Inspected[]): Promise<Shape> {
  const { input, output, notices } = await throughSteps(context, run, targets);
  const shape = shapeAfterSteps(context.pipeline, output, targets);
  const { knownNames, width, needsScan } = input;
  return {
    ...shape,
    input: input.schema,
    inputIsInferred: isInferred(input),
    knownNames,
    width,
    needsScan,
    notices: [...notices, ...shape.notices],
  };
}

export function shapeAfterSteps(pipeline: Pipeline, evidence: Evidence, targets: readonly Inspected[]): Shape {
  const shape = shapeOf(pipeline, evidence, targets);
  const { key, reason } = shape.schema.unused.find((column) => column.reason !== undefined) ?? {};
  const name = evidence.profiles.find((column) => nameKey(column.name) === key)?.name;
  if (name !== undefined) throw new ConfigError(`the column ${show(name)} ${reason}, or drop it in a step`);
  if (pipeline.changedFiles === 'replace' && !fileColumnOf(shape, pipeline))
    throw new ConfigError(
      "`changedFiles: replace` finds a file's earlier rows by the `fileColumn`, so steps must hand that on as it is",
    );
  return shape;
}

/** The sample, or what all input shows if the steps do not fit the sample and more values could change that. */
export async function enough(
  context: Context,
  files: readonly SourceFile[],
  wanted: readonly number[],
  sampled: Evidence & Findings,
  targets: readonly Inspected[],
): Promise<Evidence & Findings> {
  if (sampled.settled) return sampled;
  try {
    await throughSteps(context, { evidence: sampled, startedAt: Date.now() }, targets);
    return sampled;
  } catch (error) {
    const input = inputShape(context.pipeline, sampled, [{ targets, steps: context.pipeline.steps }]);
    const isOpen = ({ profile, wanted: type }: ReadColumn): boolean =>
      settle(profile, input.schema.rules, type).open !== undefined;
    const mayGrow = files.length > 1 || files.some(({ path }) => formatFor(path, context.pipeline.source).keyed);
    if (
      !(error instanceof ConfigError) ||
      !(mayGrow || input.schema.columns.some((column) => 'key' in column && isOpen(column)))
    )
      throw error;
    const { profiles, failures } = await scan(context, { files, evidence: sampled, shape: input }, { files: wanted });
    return { ...sampled, profiles, failures, settled: true };
  }
}
