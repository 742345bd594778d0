import { type Element, expressionFor } from '../element.ts';
import { managerOf } from '../ends/managers.ts';
import { Unconvertible } from '../findings.ts';
import { enter, reportSettings } from './enter.ts';
import type { Files } from './file-loop.ts';
import type { Item, Place } from './plan.ts';
import { inOrder, linksOf } from './precedence.ts';
import { mentions, sqlIn, targetsOf } from './reloads.ts';
import { TaskScope } from './scope.ts';
import { kindOfTask } from './task-kinds.ts';
import { addTask, assignmentOf, settingOf } from './tasks.ts';
import type { Variable } from './variables.ts';

const KIND = 'Foreach Loop';
const IN_LOOP = [
  KIND,
  'that differs for each file, while all files are now one source. Work it out for each row from `fileColumn`.',
] as const;
const AFTER_LOOP = [
  KIND,
  "that was left by a loop's last file, while all files are now one source. Set it in a task of its own.",
] as const;

/** Adds the tasks of a loop over files, whose data flows each read all files at once. */
export function addFileLoop(loop: Element, files: Files, place: Place): void {
  const { plan } = place;
  const { findings } = plan;
  const start = plan.items.length;
  const changed = new Map<Variable, Variable['formula']>([[files.variable, files.variable.formula]]);
  Object.assign(files.variable, { known: undefined, formula: undefined, barred: IN_LOOP });
  const read = new Set<Variable>();
  const flows: Item[] = [];
  let movesFiles = false;
  for (const [task, inner] of tasksIn(loop, place)) {
    const { kind } = kindOfTask(task);
    const scope = new TaskScope(inner.names, plan);
    scope.loop = files.for(scope);
    try {
      if (kind === 'Expression Task') {
        const [written, expression] = assignmentOf(task);
        const [variable, resolved] = [scope.find(written), scope.resolve(expression)];
        if (read.has(variable) || plan.parameters.variablesIn(resolved).includes(variable))
          throw new Unconvertible(
            KIND,
            `it carries ${variable.name} from one file to the next. Work it out in SQL after the load.`,
          );
        for (const each of plan.parameters.variablesIn(resolved)) read.add(each);
        if (!changed.has(variable)) changed.set(variable, variable.formula);
        Object.assign(variable, { formula: () => resolved, barred: undefined });
      } else if (kind === 'File System Task' && flows.length > 0 && takesAway(task, files, inner, scope)) {
        findings.note(
          inner.where,
          kind,
          'loaded files now stay where they are, and the ledger skips them. If SQL empties their table, they are loaded again, so move them away after each run.',
        );
        movesFiles = true;
      } else {
        const holes = findings.holes.length;
        const item = addTask(task, inner, scope);
        for (const each of scope.reads) read.add(each);
        for (const each of scope.writes) {
          if (!changed.has(each)) changed.set(each, each.formula);
          each.barred = IN_LOOP;
        }
        if (item?.flow) flows.push(item);

        if (item && findings.holes.length === holes) checkOnce(item, scope.loop.globs > 0);
      }
    } catch (error) {
      findings.converted.delete(task);
      const todo = findings.caught(inner.where, error);
      const last = plan.items.at(-1);
      if (last?.where === inner.where && plan.items.length > start) last.keys = { todo, ...last.keys };
    }
  }
  for (const [variable, formula] of changed) Object.assign(variable, { formula, known: undefined, barred: AFTER_LOOP });
  for (const item of flows) Object.assign(item, { movesFiles });
  if (flows.length > 0)
    findings.note(
      place.where,
      KIND,
      'its files are now one source, which fails if there is none. A bad file no longer stops the others.',
    );
}

/** The tasks of a container and of its sequences, in order. */
function tasksIn(container: Element, place: Place): [Element, Place][] {
  const { findings } = place.plan;
  const tasks = container.all('Executables/Executable');
  const links = linksOf(container);
  if (
    links.some(({ outcome, expression }) => outcome !== 'success' || expression) ||
    tasks.some((each) => expressionFor(each, 'Disable'))
  )
    findings.hole(
      place.where,
      KIND,
      'some of its tasks ran for some files only. Pick the files with the glob, or the rows with a `filter` on `fileColumn`.',
    );
  return inOrder(tasks, links).flatMap((task): [Element, Place][] => {
    const inner = enter(task, place);
    if (task.is('Disabled') && !expressionFor(task, 'Disable')) {
      findings.note(inner.where, 'Disabled task', 'it was left out.');
      return [];
    }
    reportSettings(task, inner);
    return kindOfTask(task).kind === 'Sequence' ? tasksIn(task, inner) : [[task, inner]];
  });
}

/** Throws unless a task does the same when it runs once for all files. */
function checkOnce({ keys, flow }: Item, readsFiles: boolean): void {
  if (!flow)
    throw new Unconvertible(
      KIND,
      'it ran for each file, and would now run once. If that does the same, keep it as it is.',
    );
  if (!readsFiles)
    throw new Unconvertible(
      KIND,
      "it ran for each file, but does not read the loop's file. If once is enough, keep it as it is.",
    );
  const tables = targetsOf(keys).flatMap(({ table }) => table ?? []);
  if (tables.some((table) => mentions(sqlIn(keys), table) > tables.filter((each) => each === table).length))
    throw new Unconvertible(
      KIND,
      'it read the table that it loads, and so saw the rows of earlier files. Use `mode: upsert` with a `key`.',
    );
}

/** Whether a File System Task moves, renames or deletes the loop's file. */
function takesAway(task: Element, files: Files, place: Place, scope: TaskScope): boolean {
  const data = task.first('ObjectData/FileSystemData');
  if (!data || !/^(Move|Rename|Delete)File$/.test(data.get('TaskOperationType') ?? '')) return false;
  const source = data.get('TaskSourcePath') ?? '';
  const expression = data.is('TaskIsSourceVariable')
    ? `@[${source}]`
    : expressionFor(managerOf(settingOf(place, scope), source), 'ConnectionString');
  return expression !== undefined && files.isCurrent(scope.resolve(expression));
}
