import { type Element, nameOf } from '../element.ts';
import { Unconvertible } from '../findings.ts';
import type { Setting } from '../model.ts';

/** The name in a path such as `Project.ConnectionManagers[Shop]`. Any other text stays. */
export function nameIn(ref: string): string {
  return /^(?:Package|Project)\.ConnectionManagers\[(.*)\](?::\w+)?$/s.exec(ref)?.[1] ?? ref;
}

export function findManager({ managers }: Setting, id: string, ref = ''): Element | undefined {
  const guid = id.replace(/:\w+$/, '').toLowerCase();
  const named = (text: string): Element | undefined => {
    const fits = (each: Element): boolean => each.get('ObjectName') === nameIn(text);
    return text.startsWith('Project.') ? managers.findLast(fits) : managers.find(fits);
  };
  return managers.find((each) => each.get('DTSID')?.toLowerCase() === guid) ?? named(id) ?? named(ref);
}

/** A connection manager of the package or its project, by its GUID, path or name. */
export function managerOf(setting: Setting, idOrRefOrName: string, ref?: string): Element {
  const manager = findManager(setting, idOrRefOrName, ref);
  if (manager) return manager;
  throw new Unconvertible(
    'Connection manager',
    `${nameIn(ref || idOrRefOrName) || 'its connection manager'} was not found. Put the project's .conmgr files beside the package, and import it again.`,
  );
}

/** The element that holds a manager's own properties. */
export function detailsOf(manager: Element): Element {
  return manager.first('ObjectData/*') ?? manager;
}

/** The settings of a connection string, by their names in lower case. */
export function settingsOf(connectionString: string): Map<string, string> {
  const pairs = connectionString.matchAll(/([^=;]+)=\s*(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)'|\{([^}]*)\}|([^;]*))/g);
  return new Map(
    [...pairs].map(([, key, ...values]) => [
      key.trim().toLowerCase(),
      values.find((value) => value !== undefined)?.trim() ?? '',
    ]),
  );
}

/** A name in lower snake case. */
export function wordOf(name: string): string {
  const words = name
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .replace(/([a-z])([A-Z])/g, '$1_$2')
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return words?.join('_').replace(/^\d/, 'c_$&') ?? 'connection';
}

/** The word for a manager, with a number if an earlier manager's is the same. */
export function managerWord({ managers }: Setting, name: string, manager?: Element): string {
  const alike = managers.filter((each) => wordOf(nameOf(each)) === wordOf(name));
  const place = manager ? alike.indexOf(manager) : alike.length;
  return place > 0 ? `${wordOf(name)}__${place + 1}` : wordOf(name);
}
