import { SaxesParser } from 'saxes';
import { messageOf, RunError } from '../errors.ts';

const DEEPEST = 500;

/** An element of a package's XML. Names have no prefixes, since a package never tells two names apart by them alone. */
export class Element {
  readonly name: string;
  readonly attributes: ReadonlyMap<string, string>;
  readonly children: Element[] = [];
  text = '';

  constructor(name: string, attributes: ReadonlyMap<string, string> = new Map()) {
    this.name = name;
    this.attributes = attributes;
  }

  /** An attribute, or else the `Property` child of that name, which is how some writers save it. */
  get(name: string): string | undefined {
    return this.attributes.get(name) ?? this.all('Property').find((each) => each.attributes.get('Name') === name)?.text;
  }

  /** Whether a property is true, which is written `True`, `true`, `1` or `-1`. */
  is(name: string): boolean {
    return isTrue(this.get(name));
  }

  /** The elements at a path of names, such as `Variables/Variable`. `*` is any name. */
  all(path: string): Element[] {
    return path
      .split('/')
      .reduce<Element[]>(
        (found, step) => found.flatMap(({ children }) => children.filter(({ name }) => step === '*' || name === step)),
        [this],
      );
  }

  first(path: string): Element | undefined {
    return this.all(path)[0];
  }

  /** The elements of a name at any depth below, in the order written. */
  below(name: string): Element[] {
    return this.children.flatMap((child) => [...(child.name === name ? [child] : []), ...child.below(name)]);
  }
}

/** The name of a package, a task, a variable or a connection manager. */
export const nameOf = (element: Element): string => element.get('ObjectName') ?? '';

/** The expression that works out one of an element's properties at run time. */
export function expressionFor(element: Element | undefined, property: string): string | undefined {
  const text = element?.all('PropertyExpression').find((each) => each.get('Name') === property)?.text;
  return text?.trim() ? text : undefined;
}

export function isTrue(value: string | undefined): boolean {
  return /^(true|-?1)$/i.test(value?.trim() ?? '');
}

/** Undoes the escapes in which delimiters and qualifiers are saved, such as `_x000D_`. */
export function unescaped(text: string): string {
  return text.replace(/_x([\da-f]{4})_/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** It reads no DTD and no entity but XML's own. */
export function parseXml(text: string): Element {
  const local = (name: string): string => name.slice(name.indexOf(':') + 1);
  const open = [new Element('')];
  const parser = new SaxesParser();
  const addText = (more: string): void => {
    open[open.length - 1].text += more;
  };
  parser.on('opentag', ({ name, attributes }) => {
    if (open.length > DEEPEST) parser.fail('its elements nest too deeply');
    const element = new Element(
      local(name),
      new Map(Object.entries(attributes).map(([key, value]) => [local(key), value])),
    );
    open[open.length - 1].children.push(element);
    open.push(element);
  });
  parser.on('closetag', () => open.pop());
  parser.on('text', addText);
  parser.on('cdata', addText);
  try {
    parser.write(text).close();
  } catch (error) {
    throw new RunError(`is not well-formed XML (${messageOf(error)})`);
  }
  return open[0].children[0];
}
