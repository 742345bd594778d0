import { Component } from '../component.ts';
import { Element } from '../element.ts';
import { convertSource, convertTarget, isSource, isTarget } from '../ends/index.ts';
import { Unconvertible } from '../findings.ts';
import type { Keys, Setting, TargetEnd } from '../model.ts';
import { aggregate } from './aggregate.ts';
import { command } from './command.ts';
import { audit, characterMap, copyColumn, dataConversion, derivedColumn } from './derive.ts';
import { dimensionOf } from './dimension.ts';
import { damaged, Graph } from './graph.ts';
import { hole, unknown } from './holes.ts';
import { mergeJoin } from './join.ts';
import { type Line, Lines, type Outputs, type Stream, type Transform } from './lines.ts';
import { cacheTransform, lookup } from './lookup.ts';
import { conditionalSplit, multicast, rowCount, union } from './routes.ts';
import { sort } from './sort.ts';
import { fileColumnOf, streamOf } from './sources.ts';
import { type Dealing, foldArms, uniteTargets } from './targets.ts';

const TRANSFORMS = new Map<string, Transform>(
  Object.entries({
    Aggregate: aggregate,
    Audit: audit,
    BalancedDataDistributor: multicast,
    Cache: cacheTransform,
    CharacterMap: characterMap,
    ConditionalSplit: conditionalSplit,
    CopyMap: copyColumn,
    DataConvert: dataConversion,
    DerivedColumn: derivedColumn,
    Lookup: lookup,
    Merge: union,
    MergeJoin: mergeJoin,
    Multicast: multicast,
    OLEDBCommand: command,
    RowCount: rowCount,
    Sort: sort,
    UnionAll: union,
  }),
);

/** What may stand between an end's error output and a file, for the rejects to take the place of all of it. */
const LOGS_ERRORS = /^(FlatFileDestination|UnionAll|DerivedColumn|DataConvert|CopyMap|Audit)$/;

/** Converts the components of a data flow, each after those that give it rows. */
export class Conversion {
  readonly flow: Lines;
  rejects: string | undefined;
  readonly #task: Element;
  readonly #setting: Setting;
  readonly #streams = new Map<Element | undefined, Stream>();
  /** The outputs whose rows go to the rejects. */
  readonly #rejected = new Set<Element>();
  readonly #done = new Set<Component>();
  readonly #dealings: Dealing[] = [];
  readonly #destinations = new Map<Line, Component>();
  /** The sources and destinations that send no rows to the rejects. */
  readonly #strict: Component[] = [];
  readonly #fileColumn: string | undefined;

  constructor(task: Element, setting: Setting) {
    const { findings } = setting;
    this.#task = task;
    this.#setting = setting;
    const graph = new Graph(task, setting);
    this.flow = new Lines(graph);
    this.#fileColumn = fileColumnOf(graph, setting.scope.loop);
    for (const component of graph.ordered()) if (!this.#done.has(component)) this.#add(component);
    for (const dealing of this.#dealings.toReversed()) {
      if (foldArms(dealing, this.flow)) continue;
      const { line, at, component } = dealing;
      const advice = 'its arms do different work. Keep one, which runs on all cores, or choose the rows with a split.';
      line.steps.splice(at, 0, { todo: findings.hole(component.setting.where, 'Balanced Data Distributor', advice) });
      findings.converted.delete(component.element);
    }
    uniteTargets(this.flow, this.#destinations);
    if (this.rejects && this.#strict.length > 0) {
      const names = this.#strict.map(({ name }) => name).join(', ');
      findings.note(setting.where, 'Error output', `bad rows of ${names} go to the rejects too, where SSIS failed.`);
    }
  }

  #add(component: Component): void {
    const { flow } = this;
    const { findings, where } = component.setting;
    const paths = flow.graph.into(component);
    const inputs = paths.flatMap(({ output, input }) => {
      const stream = this.#streams.get(output);
      return stream ? { ...stream, input } : [];
    });
    const isRejected = paths.some(({ output }) => this.#rejected.has(output));
    const isIdle = component.inputs.length > 0 && inputs.length === 0;
    if (isIdle && (!isRejected || LOGS_ERRORS.test(component.kind))) {
      this.#passOver(component, isRejected);
      return;
    }
    const restore = flow.saved();
    let outputs: Outputs;
    try {
      if (isRejected)
        throw new Unconvertible(
          'Error output',
          'it took the rows that a source or a destination refused, which go to the rejects here. Load them from there in a later task, or check the rows in a step with errors.',
        );
      outputs = this.#convert(component, inputs);
      const [unused] = component.unusedExpressions;
      if (unused !== undefined)
        throw new Unconvertible('Property expression', `${unused} is worked out at run time. Write what it should be.`);
      findings.converted.add(component.element);
    } catch (error) {
      restore();
      outputs = hole(component, inputs, flow, findings.caught(where, error));
    }
    for (const [output, stream] of outputs) if (output) this.#streams.set(output, stream);
  }

  /** For a component that is given no rows here. */
  #passOver(component: Component, isRejected: boolean): void {
    if (isRejected) {
      for (const output of component.outputs) this.#rejected.add(output);
      component.note('Error output', 'it was left out. Its rows go to the rejects, as JSON Lines.');
      return;
    }
    if (component.kind === 'RowCount' || /^(FlatFile|Excel)Destination$/.test(component.kind))
      component.note('Component with no rows', 'it was left out, since no row can reach it.');
    component.setting.findings.converted.add(component.element);
  }

  #convert(component: Component, inputs: readonly Stream[]): Outputs {
    const { kind } = component;
    const [input] = inputs;
    if (isSource(kind)) return this.#source(component);
    const transform = TRANSFORMS.get(kind);
    if (!transform && !isTarget(kind) && kind !== 'SCD') throw unknown(component);
    if (!input) throw damaged('it has no input');
    if (kind === 'SCD') this.#dimension(component, input);
    else if (!transform) this.#target(component, input.line, convertTarget(component, input.columns));
    const at = input.line.steps.length;
    const outputs = transform?.(component, inputs, this.flow) ?? [];
    if (kind === 'BalancedDataDistributor' && outputs.length > 1)
      this.#dealings.push({ component, line: input.line, at, arms: outputs.slice(1).map(([, { line }]) => line) });
    return outputs;
  }

  #source(component: Component): Outputs {
    const { loop } = component.setting.scope;
    const read = component.readOutputs;
    return read.map((output) => {
      const globs = loop?.globs;
      const end = convertSource(component, output);
      const isLooped = loop?.globs !== globs;
      const onlyFills = [...this.flow.graph.after(output)].every(({ kind }) => kind === 'Cache');
      if (loop && !isLooped && !onlyFills)
        throw new Unconvertible(
          'Second source in a loop',
          'SSIS read it again for each file of the loop. Give it a task of its own, or read it with a lookup.',
        );
      const line = this.flow.add(read.length > 1 ? (output.get('name') ?? '') : component.name);
      const steps = this.#stepsOf(component, end);
      return [output, streamOf({ ...end, steps }, line, isLooped ? this.#fileColumn : undefined)];
    });
  }

  #target(component: Component, line: Line, end: TargetEnd): void {
    line.steps.push(...this.#stepsOf(component, end));
    line.target = end.target;
    this.#destinations.set(line, component);
  }

  /** Takes an end's rejects for those of the flow. Its own steps go by the default that they give. */
  #stepsOf(component: Component, { steps, rejects }: Pick<TargetEnd, 'steps' | 'rejects'>): readonly Keys[] {
    if (rejects === undefined) {
      this.#strict.push(component);
      return steps;
    }
    this.rejects ??= rejects;
    for (const output of component.errorOutputs) this.#rejected.add(output);
    return steps.map((step) =>
      'derive' in step || 'convert' in step
        ? { ...step, onError: step.onError ?? 'redirect', onTruncation: step.onTruncation ?? 'redirect' }
        : step,
    );
  }

  #dimension(component: Component, input: Stream): void {
    const { parts, destination, columns, filled, keys } = dimensionOf(component, input, this.flow.graph);
    const { findings, scope } = component.setting;
    if (scope.loop)
      component.note('Dimension in a loop', "a run adds one version of a key at the most, from the last file's row.");
    const rest = new Component(without(destination.element, filled), destination.kind, this.#task, this.#setting);
    const end = convertTarget(rest, columns);
    this.#target(destination, input.line, { ...end, target: { ...end.target, fastLoad: undefined, ...keys } });
    for (const part of parts) {
      this.#done.add(part);
      findings.converted.add(part.element);
    }
  }
}

function without(element: Element, gone: readonly Element[]): Element {
  const copy = new Element(element.name, element.attributes);
  copy.text = element.text;
  copy.children.push(...element.children.filter((each) => !gone.includes(each)).map((each) => without(each, gone)));
  return copy;
}
