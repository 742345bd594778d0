import { ConfigError } from '../errors.ts';
import type { Pipeline } from '../pipeline/model.ts';
import { suggest } from '../suggest.ts';

/** The flow that a preview shows of a pipeline, and a notice that says which it is. */
export function previewed(pipeline: Pipeline, name?: string, verb = 'preview'): { flow: Pipeline; notices: string[] } {
  const { tasks } = pipeline;
  if (!tasks && name !== undefined) throw new ConfigError('The pipeline has no tasks.');
  if (!tasks) return { flow: pipeline, notices: [] };
  const names = tasks.list.flatMap((task) => (task.kind === 'flow' ? task.name : []));
  if (names.length === 0) throw new ConfigError(`The pipeline has no flow to ${verb}.`);
  const index = tasks.list.findIndex((task) => task.kind === 'flow' && task.name === (name ?? names[0]));
  const task = index < 0 ? undefined : tasks.after(Array(index).fill([]))[index];
  if (task?.kind !== 'flow') throw new ConfigError(`No flow has this name. ${suggest(name ?? '', names)}`);
  const other = names.length > 1 && name === undefined ? '; --task shows another' : '';
  return { flow: task.flow, notices: [`this is the flow ${task.name}, with no task run before it${other}`] };
}
