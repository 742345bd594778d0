import type { Element } from '../element.ts';
import type { Findings } from '../findings.ts';
import type { Keys, Project } from '../model.ts';

/** A package as the keys of a pipeline file. */
export function convertPackage(root: Element, _project: Project, findings: Findings): Keys {
  const tasks = root.all('Executables/Executable').map((task) => {
    const name = task.get('ObjectName') ?? '';
    return { name, todo: findings.hole(name, 'Task', 'it was not converted.') };
  });
  return { name: root.get('ObjectName'), tasks };
}
