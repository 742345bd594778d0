import { literal } from '../../pipeline/write.ts';
import { Unconvertible, unless } from '../findings.ts';
import type { Cache, FileLoop, Keys, SourceEnd } from '../model.ts';
import { extraColumn, FILE, written } from './columns.ts';
import { type Graph, settingOf } from './graph.ts';
import type { Line, Stream } from './lines.ts';

/** The rows of a source, on a line of their own. `fileColumn` is the one that a loop's expressions need. */
export function streamOf(end: SourceEnd, line: Line, fileColumn: string | undefined): Stream {
  line.source = { ...end.source };
  line.steps.push(...end.steps);
  if (fileColumn === undefined) return { line, columns: end.columns, origin: originOf(end) };
  const own = end.source.fileColumn;
  if (typeof own === 'string') line.steps.push({ derive: new Map([[fileColumn, written(own)]]) });
  else {
    line.source.fileColumn = literal(fileColumn);
    line.steps = line.steps.map((step) => (step.select ? { select: [step.select, literal(fileColumn)].flat() } : step));
  }
  return { line, columns: [...end.columns, extraColumn(fileColumn, FILE)] };
}

/** Undefined if the source's steps change its values. */
function originOf({ source, steps, columns, rejects }: SourceEnd): Cache | undefined {
  const keepsValues = (step: Keys): boolean =>
    'select' in step ||
    'drop' in step ||
    'rename' in step ||
    ('convert' in step && !step.onError && step.onTruncation !== 'ignore');
  if (rejects || !steps.every(keepsValues)) return undefined;
  const renamed = steps.flatMap(({ rename }) => (rename instanceof Map ? [...rename] : []));
  const outer = (name: string): string => renamed.find(([, to]) => to === name)?.[0] ?? name;
  return { from: source, columns: new Map(columns.map(({ lineage, name }) => [lineage, outer(name)])) };
}

/** The column that a loop's source must add. The loop knows of it only once it has seen an expression that needs it. */
export function fileColumnOf(graph: Graph, loop: FileLoop | undefined): string | undefined {
  if (!loop) return undefined;
  for (const { element } of graph.components) {
    for (const holder of ['output', 'outputColumn', 'inputColumn'].flatMap((name) => element.below(name))) {
      const text = settingOf(holder, 'Expression') + settingOf(holder, 'FriendlyExpression');
      // Its component tells of a variable that cannot be read, when its turn comes.
      unless(Unconvertible, () => {
        for (const [variable] of text.matchAll(/@(\[[^\]]+\]|[\w:$]+)/g)) loop.rowExpression(variable);
      });
    }
  }
  return loop.fileColumn;
}
