import { type Element, isTrue } from './element.ts';
import type { Setting } from './model.ts';

/** The value of one of the `properties` of a component, an input, an output or a column. */
export function propertyOf(element: Element, name: string): string | undefined {
  return element.all('properties/property').find((each) => each.get('name') === name)?.text;
}

/** A component of a data flow. */
export class Component {
  readonly element: Element;
  readonly name: string;
  /** Its class as SSIS 2014 and later name it, without `Microsoft.`: `OLEDBSource`, `DerivedColumn`. */
  readonly kind: string;
  /** That of its data flow, with its own place. */
  readonly setting: Setting;
  readonly #task: Element;
  readonly #asked = new Set<string>();

  constructor(element: Element, kind: string, task: Element, setting: Setting) {
    this.element = element;
    this.name = element.get('name') ?? '';
    this.kind = kind;
    this.setting = { ...setting, where: `${setting.where}\\${this.name}` };
    this.#task = task;
  }

  get inputs(): Element[] {
    return this.element.all('inputs/input');
  }

  /** Without its error outputs. */
  get outputs(): Element[] {
    return this.element.all('outputs/output').filter((each) => !each.is('isErrorOut'));
  }

  /** Those of its outputs at which a path starts. */
  get readOutputs(): Element[] {
    return this.outputs.filter((output) => this.isRead(output));
  }

  get errorOutputs(): Element[] {
    return this.element.all('outputs/output').filter((each) => each.is('isErrorOut'));
  }

  /** Whether a path starts at an output. */
  isRead(output: Element): boolean {
    return this.#task.all('ObjectData/pipeline/paths/path').some((path) => path.get('startId') === output.get('refId'));
  }

  /** Whether any component of the data flow takes the column of this lineage. */
  isUsed(lineage: string): boolean {
    return this.#task.below('inputColumn').some((each) => each.get('lineageId') === lineage);
  }

  /** A property as it was saved. See `expressionOf` for one that is worked out at run time. */
  property(name: string): string | undefined {
    return propertyOf(this.element, name);
  }

  is(name: string): boolean {
    return isTrue(this.property(name));
  }

  /** The data flow's expression for a property, or for one such as `[Output].[Column].[Name]` below the component. */
  expressionOf(name: string): string | undefined {
    const key = `[${this.name}].${name.startsWith('[') ? name : `[${name}]`}`;
    this.#asked.add(key);
    return this.#expressions.find((each) => each.get('Name') === key)?.text;
  }

  /** The properties whose expressions nothing has asked for. A component that has any would not do the same work. */
  get unusedExpressions(): string[] {
    return this.#expressions.map((each) => each.get('Name') ?? '').filter((key) => !this.#asked.has(key));
  }

  /** How it names its connection manager: a GUID or a path, and a path. */
  get connection(): [id: string, ref: string] {
    const connection = this.element.first('connections/connection');
    return [connection?.get('connectionManagerID') ?? '', connection?.get('connectionManagerRefId') ?? ''];
  }

  /** Records what was left out of it or differs, though the same rows load. */
  note(kind: string, advice: string): void {
    this.setting.findings.note(this.setting.where, kind, advice);
  }

  get #expressions(): Element[] {
    return this.#task.all('PropertyExpression').filter((each) => each.get('Name')?.startsWith(`[${this.name}].`));
  }
}
