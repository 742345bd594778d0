import { nameKey } from '../buffer/types.ts';
import type { Variable } from '../expressions/expression.ts';
import { integer } from '../options/kinds.ts';
import { readOptions } from '../options/option.ts';
import type { Step } from '../transforms/model.ts';
import type { Field } from './field.ts';
import { partsOf } from './flows.ts';
import { DATABASES, readDatabase } from './location.ts';
import { pathName } from './mistake.ts';
import type { Flow, Job, SetTask, SqlTask, Task, Tasks } from './model.ts';
import { SHARED_OPTIONS, TASK_OPTIONS } from './options/pipeline.ts';
import { checkName, type Parameters } from './resolve-parameters.ts';
import { expression } from './resolve-steps.ts';

/** The top-level keys that are the defaults of each flow. */
export const SHARED = Object.keys(SHARED_OPTIONS);
const OF_FLOWS = ['source', 'steps', 'branches', 'target'];
const OF_SQL = ['connection', 'sets', 'transaction'];

/** It is handed in, so that only a pipeline that has tasks loads it here. */
export type Language = Pick<typeof import('../expressions/index.ts'), 'expressionMistake' | 'variablesIn'>;

/** `own` are the parameters that the same task has set by then. */
type Check = (text: string, at: Field, own?: readonly string[]) => void;

export interface TaskReading {
  readonly base: string;
  readonly parameters: Parameters;
  /** What each task that has run has set. */
  readonly done: readonly (readonly (readonly [string, Variable])[])[];
  /** Takes the place of each value that a task has yet to set. */
  readonly standIn?: string;
  readonly language?: Language;
  flow(field: Field): Flow;
}

export function readJob(root: Field, tasks: () => Tasks): Job {
  root.refuseKeys(OF_FLOWS, 'does not go with tasks. Put it in a task of its own.');
  const { leaseSeconds, stallSeconds } = readOptions(SHARED_OPTIONS, root);
  return { kind: 'job', name: root.at('name').text() ?? '', leaseSeconds, stallSeconds, tasks: tasks() };
}

/** Reads `tasks`, each with the parameters as the tasks before it leave them. */
export function resolveTasks(root: Field, reading: TaskReading): Task[] {
  const { parameters, done, standIn, language } = reading;
  const list = root.at('tasks');
  if (!Array.isArray(list.value)) return list.wrong('must be a list, with a dash before each task.') ?? [];
  const refills = list.items().some((field) => field.at('sql').given);
  const names = new Set<string>();
  const check: Check = (text, at, own) => {
    const wrong =
      text.trim() === '' ? undefined : language?.expressionMistake(text, { columns: [], complete: own !== undefined });
    if (wrong !== undefined) at.wrong(wrong);
    for (const used of language?.variablesIn(text) ?? [])
      if (!parameters.has(used) && !own?.map(nameKey).includes(used))
        at.wrong(`the parameter ${used} has no value. Declare it, pass --param, or set it in an earlier task.`);
  };
  return list.items().map((written, index) => {
    const field = parameters.fill(written, standIn).under({ needsParams: true });
    const label = pathName(field.path);
    const name = field.at('name').text() ?? label;
    if (names.has(nameKey(name))) field.at('name').wrong('is the name of an earlier task too. Choose another.');
    names.add(nameKey(name));
    const kind = field.at('sql').given ? 'sql' : field.at('set').given ? 'set' : 'flow';
    const others = { sql: ['set', ...OF_FLOWS, ...SHARED], set: [...OF_SQL, ...OF_FLOWS, ...SHARED], flow: OF_SQL };
    for (const [, each] of field.entries().filter(([key]) => others[kind].includes(key)))
      each.refuse(kind === 'flow' ? 'needs sql.' : `does not go with ${kind}. Put it in a task of its own.`);
    let task: Task;
    if (field.hasHole() && kind === 'flow' && !field.at('source').given)
      task = { name, label, kind: 'set', values: [], variables: parameters.variables };
    else if (kind === 'sql') task = { name, label, ...readSql(field, reading.base) };
    else if (kind === 'set') task = { name, label, variables: parameters.variables, ...readSet(field, check) };
    else {
      if (!field.at('name').given)
        field.wrong('needs sql, set, or for a flow a name, under which the ledger keeps its files.');
      const flow = reading.flow(field.withDefaults(root, SHARED));
      const own = { name: [root.at('name').text(), name].filter(Boolean).join('/'), refills };
      task = { kind, name, label, flow: { ...flow, ...own } };
      for (const step of partsOf(flow).steps)
        for (const text of expressionsOf(step)) check(text, field.find(step.label) ?? field);
    }
    const [test, caught] = [field.at('when'), field.at('catch').text()];
    if (test.given) check(test.written, test, []);
    if (caught !== undefined) checkName(caught, field.at('catch'));
    const when = test.given ? { expression: expression(test), variables: parameters.variables } : undefined;
    const toCome = [...setBy(task), ...(caught === undefined ? [] : [caught])];
    for (const [each, value] of done[index] ?? toCome.map((each) => [each, undefined] as const))
      parameters.set(each, value);
    return { ...task, when, catch: caught };
  });
}

/** The parameters that a task sets. */
export function setBy(task: Task): readonly string[] {
  if (task.kind === 'sql') return task.sets;
  if (task.kind === 'set') return task.values.map(({ name }) => name);
  return partsOf(task.flow).steps.flatMap((step) => (step.kind === 'count' ? step.name : []));
}

function readSql(field: Field, base: string): Omit<SqlTask, 'name' | 'label'> {
  const [place, sql] = [field.at('connection'), field.at('sql')];
  if (!place.given) place.wrong(`is missing. Give ${DATABASES}.`);
  if (sql.written.includes('\0')) sql.wrong('must not hold a NUL character.');
  const named = field.at('sets').isMap ? field.at('sets').entries() : undefined;
  const items = named?.map(([, each]) => each) ?? field.at('sets').items();
  const sets = named?.map(([name]) => name) ?? items.flatMap((item) => item.text() ?? []);
  for (const [index, name] of sets.entries()) checkName(name, items[index]);
  if (new Set(sets.map(nameKey)).size < sets.length) field.at('sets').wrong('has a name twice.');
  const { kind: database, connection, syntaxes } = readDatabase(place, base);
  return {
    kind: 'sql',
    database,
    connection,
    statement: sql.query(syntaxes) ?? { pieces: [''], values: [] },
    sets,
    columns: named && items.map((each) => (typeof each.value === 'number' ? integer(1).read(each) : each.text()) ?? ''),
    transaction: TASK_OPTIONS.transaction.read(field.at('transaction')),
  };
}

function readSet(field: Field, check: Check): Pick<SetTask, 'kind' | 'values'> {
  const entries = field.at('set').entries();
  if (entries.length === 0) field.at('set').wrong('must be a map of names and expressions.');
  const names = entries.map(([name]) => name);
  const values = entries.map(([name, each], index) => {
    checkName(name, each);
    check(each.written, each, names.slice(0, index));
    return { name, expression: expression(each) };
  });
  return { kind: 'set', values };
}

function expressionsOf(step: Step): string[] {
  if (step.kind === 'filter') return [step.expression];
  const named = step.kind === 'derive' ? step.columns : step.kind === 'split' ? step.branches : [];
  return named.map((each) => each.expression);
}
