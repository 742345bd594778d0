import { printAll } from '../buffer/text/print.ts';
import { nameKey, typeName } from '../buffer/types.ts';
import { RunError } from '../errors.ts';
import type { Variable } from '../expressions/expression.ts';
import { compileExpression } from '../expressions/index.ts';
import type { Job, SetTask, Task } from '../pipeline/model.ts';
import { setBy } from '../pipeline/resolve-tasks.ts';
import { addUp } from '../summary/merge.ts';
import type { Summary, TaskSummary } from '../summary/summary.ts';
import { manyTables } from './many-tables.ts';
import type { Action, Outcome, Outcomes, Part, Schedule, Values } from './schedule.ts';
import { agendaOf, failedWith, onlyFlow, outcomeOf } from './schedule.ts';
import type { Agenda } from './table-list.ts';

const SKIPPED: Outcome = { values: [] };

/** Runs tasks one after the other, until one fails that has no `catch`. Each is resolved with the parameters that those before it have set. */
export function taskList(job: Job, { runId, startedAt }: Agenda): Schedule {
  const { tasks } = job;
  /** Whether a task runs, by what those before it have set. It only saves resolving the pipeline again. */
  const verdicts = new Map<string, boolean>();
  return { ready: (ended) => walk(ended).ready, summary: (ended) => summaryOf(walk(ended).outcomes) };

  function summaryOf(outcomes: readonly Outcome[]): Summary {
    const named = outcomes.map((outcome, index) => ({ ...outcome, name: tasks.list[index].name }));
    const states = tasks.list.map(({ name, kind }, index): TaskSummary => {
      const outcome: Outcome | undefined = outcomes[index];
      const state = !outcome ? 'not run' : outcome.error ? 'failed' : outcome === SKIPPED ? 'skipped' : 'done';
      return { name, kind, state, rows: outcome?.summary?.rows };
    });
    return { ...addUp(runId, startedAt, named), tasks: states };
  }

  /** How the tasks so far have ended, and the parts of the one whose turn it is. */
  function walk(ended: Outcomes): { outcomes: Outcome[]; ready: Part[] } {
    const outcomes: Outcome[] = [];
    const done: Values[] = [];
    const failed = new Set<string>();
    for (const [index, task] of tasks.list.entries()) {
      const state = stateOf(index, done, ended);
      if (Array.isArray(state)) return { outcomes, ready: state };
      outcomes.push(state);
      if (task.catch === undefined) {
        if (state.error) break;
        done.push(valuesOf(task, state));
        continue;
      }
      if (state.error) failed.add(nameKey(task.catch));
      const flag = { type: { kind: 'bool' }, text: String(failed.has(nameKey(task.catch))) } as const;
      done.push([...(state.error ? [] : valuesOf(task, state)), [task.catch, flag]]);
    }
    return { outcomes, ready: [] };
  }

  function runs(done: readonly Values[]): boolean {
    if (!tasks.list[done.length].when) return true;
    const key = JSON.stringify(done);
    const when = verdicts.has(key) ? undefined : tasks.when(done);
    if (when) verdicts.set(key, holds(when, startedAt));
    return verdicts.get(key) ?? true;
  }

  function stateOf(index: number, done: readonly Values[], ended: Outcomes): Outcome | Part[] {
    const id = `task-${index}`;
    const own = ended.get(id);
    if (own && !own.agenda) return own;
    let list: readonly Task[];
    try {
      if (!own && !runs(done)) return SKIPPED;
      list = tasks.after(done);
    } catch (error) {
      return failedWith(error);
    }
    const task = list[index];
    if (task.kind === 'sql') {
      const resolved = { ...job, tasks: { ...tasks, list } };
      const action: Action = async (options, once) =>
        (await import('./statement.ts')).runSql(resolved, options, task, runId, once);
      return [{ id, action }];
    }
    if (task.kind === 'set') return [{ id, action: async () => ({ values: evaluate(task, startedAt) }) }];
    if (onlyFlow(task.flow)) return [{ id, flow: task.flow }];
    if (!own?.agenda) return [{ id, action: async (options) => ({ agenda: await agendaOf(task.flow, options) }) }];

    const tables = manyTables(task.flow, own.agenda, (run) => `\`resume: ${run}\` in its source`);
    const prefix = `${id}-table-`;
    const inner = new Map(
      [...ended].flatMap(([key, outcome]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), outcome]] : [])),
    );
    const ready = tables.ready(inner);
    if (ready.length > 0) return ready.map((part) => ({ ...part, id: prefix + part.id }));
    return outcomeOf(tables.summary(inner));
  }
}

function valuesOf(task: Task, { values, summary }: Outcome): Values {
  const counted = new Map(Object.entries(summary?.counted ?? {}));
  return values ?? setBy(task).map((name) => [name, { type: { kind: 'int64' }, text: String(counted.get(name) ?? 0) }]);
}

/** Each expression sees the values of those before it. */
function evaluate(task: Pick<SetTask, 'values' | 'variables'>, startedAt: number): Values {
  let { variables } = task;
  return task.values.map(({ name, expression: written }): [string, Variable] => {
    const expression = compileExpression(written, { columns: [], variables, startedAt });
    const { column, faults } = expression.evaluate({ rows: 1, columns: [] });
    if (faults.length > 0) throw new RunError(`${name} cannot be set: ${faults[0].reason}`);
    const value = { type: expression.type, text: printAll(column, expression.type, 1)[0] };
    variables = { ...variables, [nameKey(name)]: value };
    return [name, value];
  });
}

/** Whether a task's `when` is true. */
function holds({ expression, variables }: NonNullable<Task['when']>, startedAt: number): boolean {
  const { type, text } = evaluate({ values: [{ name: '`when`', expression }], variables }, startedAt)[0][1];
  if (type.kind !== 'bool') throw new RunError(`\`when\` must be true or false, but is ${typeName(type)}`);
  if (text === null) throw new RunError('`when` is NULL; test for that with ISNULL');
  return text === 'true';
}
