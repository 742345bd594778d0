import type { Element } from '../element.ts';
import { Unconvertible } from '../findings.ts';

/** A precedence constraint. */
export interface Link {
  readonly from: Element;
  readonly to: Element;
  /** How `from` must end. */
  readonly outcome: 'success' | 'failure' | 'completion';
  readonly expression?: string;
  /** Either the outcome or the expression is enough. */
  readonly isEither: boolean;
  /** All links to the same task must hold, and not just one. */
  readonly isAnd: boolean;
}

const OUTCOMES = ['success', 'failure', 'completion'] as const;
/** Values of `EvalOp`. */
const [EXPRESSION, CONSTRAINT, EITHER] = ['1', '2', '4'];

export function linksOf(container: Element): Link[] {
  const tasks = container.all('Executables/Executable');
  return container.all('PrecedenceConstraints/PrecedenceConstraint').map((each) => {
    const [from, to] = ['From', 'To'].map((end) =>
      tasks.find((task) => [task.get('refId'), task.get('DTSID')].includes(each.get(end) ?? '')),
    );
    if (!from || !to || each.first('PropertyExpression'))
      throw new Unconvertible(
        'Precedence constraint',
        `${each.get('ObjectName')} cannot be followed. Put the tasks in order, and give them \`when\`.`,
      );
    const operation = each.get('EvalOp') ?? CONSTRAINT;
    return {
      from,
      to,
      outcome: operation === EXPRESSION ? 'completion' : (OUTCOMES[Number(each.get('Value') ?? 0)] ?? 'success'),
      expression: operation === CONSTRAINT ? undefined : each.get('Expression'),
      isEither: operation === EITHER,
      isAnd: each.is('LogicalAnd'),
    };
  });
}

/** Each task after those that it waits for. A chain is followed to its end, and what handles a failure comes first. */
export function inOrder(tasks: readonly Element[], links: readonly Link[]): Element[] {
  const ordered = new Set<Element>();
  const isReady = (task: Element): boolean => links.every(({ from, to }) => to !== task || ordered.has(from));
  const visit = (task: Element): void => {
    if (ordered.has(task) || !isReady(task)) return;
    ordered.add(task);
    const out = links.filter(({ from }) => from === task);
    for (const { to } of [...out.filter(({ outcome }) => outcome === 'failure'), ...out]) visit(to);
  };
  for (const task of tasks) visit(task);
  if (ordered.size < tasks.length)
    throw new Unconvertible('Precedence constraint', 'its tasks wait for each other in a circle. Put them in order.');
  return [...ordered];
}
