import { ColumnBuilder } from '../buffer/builder.ts';
import type { Column, RowBuffer } from '../buffer/column.ts';
import { Scratch } from '../buffer/scratch.ts';
import { takeRows } from '../buffer/select.ts';
import type { ReadingRules } from '../buffer/text/reading.ts';
import { nameKey, TEXT } from '../buffer/types.ts';
import { ConfigError, type Fault } from '../errors.ts';
import { convertStep, deriveStep, renameStep, selectStep } from './columns.ts';
import { lookupStep, type Reference } from './lookup.ts';
import type { Step } from './model.ts';
import { sentBy } from './model.ts';
import { filterStep, multicastStep, splitStep } from './routes.ts';
import type { Script } from './script.ts';
import { type FlowField, type RowStep, type Rows, type Setting, type StepFault, through } from './step.ts';

/** Steps that take each buffer by itself, with all that they need. It crosses threads. */
export interface Program {
  readonly steps: readonly Step[];
  readonly setting: Setting;
  readonly rules: ReadingRules;
  /** By the label of their step. */
  readonly references: Readonly<Record<string, Reference>>;
  readonly scripts: Readonly<Record<string, Script>>;
}

/** A row that is set aside, or that fails its file. */
export interface BadRow {
  readonly row: number;
  readonly fatal: boolean;
  readonly fault: Fault;
}

/** Every `from` and `row` in it is a row of the chain's input. */
export interface Chained extends Rows {
  readonly bad: readonly BadRow[];
  readonly sent: readonly { readonly branch: string; readonly rows: Rows }[];
  /** How many rows each step gave, by its label, and each branch was sent, by `>` and its name. */
  readonly gave?: Readonly<Record<string, number>>;
  /** The rows that reached each count step. */
  readonly counted: readonly (Pick<Rows, 'rows' | 'from'> & { readonly name: string })[];
}

/** What a redirected row has after its own columns. */
const ERROR_FIELDS: readonly FlowField[] = ['ErrorColumn', 'ErrorReason'].map((name) => ({ name, type: TEXT }));

interface Link {
  readonly spec: Step;
  readonly step: RowStep;
  readonly input: readonly FlowField[];
}

/** Runs steps one after another, and deals with the rows that they cannot handle. */
export class Chain {
  readonly fields: readonly FlowField[];
  /** The columns of the rows that it sends to each branch. */
  readonly branches = new Map<string, readonly FlowField[]>();
  readonly #links: readonly Link[];
  readonly #scratch = new Scratch();

  /** `own` makes a step that only the caller can. */
  static async compile(
    program: Program,
    input: readonly FlowField[],
    own?: (fields: readonly FlowField[]) => RowStep,
  ): Promise<Chain> {
    const links: Link[] = [];
    for (const spec of program.steps) {
      const fields = links.at(-1)?.step.fields ?? input;
      links.push({
        spec,
        input: fields,
        step: await labelled(spec, () => own?.(fields) ?? stepOf(spec, fields, program)),
      });
    }
    return new Chain(links, input);
  }

  private constructor(links: readonly Link[], input: readonly FlowField[]) {
    this.#links = links;
    this.fields = links.at(-1)?.step.fields ?? input;
    for (const { spec, input: fields } of links) {
      for (const branch of sentBy(spec)) this.branches.set(branch, fields);
      if (spec.errors !== undefined)
        this.branches.set(spec.errors, [...withoutErrors(fields).map((place) => fields[place]), ...ERROR_FIELDS]);
    }
  }

  /** With `brief`, the caller is done with the result before it runs the chain again. */
  async run(input: Rows, brief = false): Promise<Chained> {
    this.#scratch.reset();
    const bad: BadRow[] = [];
    const sent: Chained['sent'][number][] = [];
    const counted: Chained['counted'][number][] = [];
    const gave: Record<string, number> = {};
    let current = input;
    for (const { spec, step, input: fields } of this.#links) {
      const { from, rows, columns } = current;
      if (rows === 0) break;
      if (spec.kind === 'count') counted.push({ name: spec.name, rows, from });
      const stepped = await (brief && spec.kind !== 'script'
        ? this.#scratch.lend(() => step.run({ rows, columns }))
        : step.run({ rows, columns }));
      const faults = decisive(spec, stepped.faults ?? []);
      const kept = (all: Rows, of: readonly FlowField[]): Rows => {
        const good = faults.size === 0 ? all : without(all, of, faults);
        return { rows: good.rows, columns: good.columns, from: through(from, good.from) };
      };
      for (const { branch, rows: all } of stepped.sent ?? []) sent.push({ branch, rows: kept(all, fields) });
      const redirected: StepFault[] = [];
      for (const fault of faults.values()) {
        const { row, column, value, reason, disposition } = fault;
        if (disposition === 'redirect' && spec.errors !== undefined) redirected.push(fault);
        else
          bad.push({
            row: from?.[row] ?? row,
            fatal: disposition === 'fail',
            fault: { column, value, reason: `${reason} (in ${spec.label})` },
          });
      }
      if (spec.errors !== undefined && redirected.length > 0) {
        const errors = withErrors(current, fields, redirected);
        sent.push({ branch: spec.errors, rows: { ...errors, from: through(from, errors.from) } });
      }
      current = kept(stepped, step.fields);
      gave[spec.label] = current.rows;
    }
    for (const { branch, rows } of sent) gave[`>${branch}`] = rows.rows;
    return { ...current, bad, sent, counted, gave };
  }
}

/** Puts a step's place before what is wrong with it. */
export async function labelled<T>({ label, kind }: Step, make: () => T | Promise<T>): Promise<T> {
  try {
    return await make();
  } catch (error) {
    throw error instanceof ConfigError ? new ConfigError(`${label}.${kind}: ${error.message}`) : error;
  }
}

async function stepOf(spec: Step, fields: readonly FlowField[], program: Program): Promise<RowStep> {
  const { setting } = program;
  switch (spec.kind) {
    case 'derive':
      return deriveStep(spec.columns, fields, setting);
    case 'convert':
      return convertStep(spec.columns, fields, program.rules);
    case 'select':
    case 'drop':
      return selectStep(spec.columns, fields, spec.kind === 'select');
    case 'rename':
      return renameStep(spec.columns, fields);
    case 'filter':
      return filterStep(spec.expression, fields, setting, spec.onNull);
    case 'split':
      return splitStep(spec.branches, fields, setting, spec.onNull);
    case 'multicast':
      return multicastStep(spec.branches, fields);
    case 'count':
      return { fields, run: (buffer) => buffer };
    case 'lookup':
      return lookupStep(spec, fields, program.references[spec.label]);
    case 'script':
      return (await import('./script.ts')).scriptStep(program.scripts[spec.label], fields, setting);
    default:
      throw new Error(`a ${spec.kind} step does not take each buffer by itself`);
  }
}

/** For each row that does not go on, in order, the fault that decides what becomes of it. */
function decisive(spec: Step, faults: readonly StepFault[]): Map<number, StepFault> {
  const byRow = new Map<number, StepFault>();
  for (const fault of faults.toSorted((a, b) => a.row - b.row)) {
    const [usual, byColumn] = fault.truncation
      ? [spec.onTruncation, spec.truncationsIn]
      : [spec.onError, spec.errorsIn];
    const disposition =
      fault.disposition ?? byColumn?.find(([key]) => key === nameKey(fault.column ?? ''))?.[1] ?? usual;
    const before = byRow.get(fault.row)?.disposition;
    if (disposition !== 'ignore' && before !== 'fail' && before !== disposition)
      byRow.set(fault.row, { ...fault, disposition });
  }
  return byRow;
}

function without(all: Rows, fields: readonly FlowField[], gone: ReadonlyMap<number, unknown>): Rows {
  const places = Int32Array.from({ length: all.rows }, (_, row) => row).filter(
    (row) => !gone.has(all.from?.[row] ?? row),
  );
  return { ...takeRows(all, fields, places), from: through(all.from, places) };
}

/** A row that is redirected twice has the later cause. */
function withoutErrors(fields: readonly FlowField[]): number[] {
  return [...fields.keys()].filter(
    (place) => !ERROR_FIELDS.some(({ name }) => nameKey(name) === nameKey(fields[place].name)),
  );
}

function withErrors(input: RowBuffer, fields: readonly FlowField[], faults: readonly StepFault[]): Rows {
  const from = Int32Array.from(faults, ({ row }) => row);
  const { columns } = takeRows(input, fields, from);
  const texts = (of: (fault: StepFault) => string | undefined): Column => {
    const column = new ColumnBuilder(TEXT);
    column.open(0, faults.length);
    for (const [row, text] of faults.map(of).entries())
      if (text === undefined) column.setNull(row);
      else column.setBytes(row, Buffer.from(text));
    return column;
  };
  const own = withoutErrors(fields).map((place) => columns[place]);
  return { rows: faults.length, columns: [...own, texts(({ column }) => column), texts(({ reason }) => reason)], from };
}
