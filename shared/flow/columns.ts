import { inputOf } from '../engine/tree.ts';
import type { Step } from '../transforms/model.ts';
import { type FlowField, placeIn, type Room, type Stream } from '../transforms/step.ts';
import { gathers, type Node } from './graph.ts';
import type { Shape } from './model.ts';
import type { Programs } from './programs.ts';

/** Finds the columns at each node of a flow, and so checks every step before it. No row moves. */
export class NodeColumns {
  /** What reading the lookups' references has found. */
  readonly notices = new Set<string>();
  readonly #programs: Programs;
  readonly #sources: readonly Shape[];
  readonly #startedAt: number;
  readonly #found = new Map<string, readonly FlowField[]>();

  constructor(programs: Programs, sources: readonly Shape[], startedAt: number) {
    this.#programs = programs;
    this.#sources = sources;
    this.#startedAt = startedAt;
  }

  async at(node: Node): Promise<readonly FlowField[]> {
    if (!this.#found.has(node.point)) await this.#find(node.sender ?? node);
    return this.#found.get(node.point) ?? [];
  }

  async #find(node: Node): Promise<void> {
    const { point, step, source } = node;
    const inputs: Stream[] = [];
    for (const input of node.inputs) inputs.push({ fields: await this.at(input), tracking: [], async *buffers() {} });
    if (source !== undefined) {
      this.#found.set(point, inputOf({ input: this.#sources[source].schema }));
    } else if (!step || gathers(node)) {
      this.#found.set(point, (await gathered(step, inputs, { bytes: 0 })).fields);
    } else {
      const program = await this.#programs.of([{ step }], this.#startedAt);
      for (const notice of program.references[point]?.notices ?? []) this.notices.add(`${point}: ${notice}`);
      const { Chain } = await import('../transforms/chain.ts');
      const { fields } = await Chain.compile(program, inputs[0].fields, (_, input) => {
        if (step.kind !== 'sql') return undefined;
        for (const name of step.columns) placeIn(input, name);
        return { fields: input, run: (rows) => rows };
      });
      for (const [each, found] of fields) this.#found.set(each, found);
    }
  }
}

/** The rows of a node that `gathers`. With no step, they are those of its inputs in turn. */
export async function gathered(step: Step | undefined, inputs: readonly Stream[], room: Room): Promise<Stream> {
  const { united } = await import('../transforms/union.ts');
  const { labelled } = await import('../transforms/chain.ts');
  if (!step) return united(inputs);
  return labelled(step, async () => {
    switch (step.kind) {
      case 'sort':
        return (await import('../transforms/sort.ts')).sorted(step, inputs[0], room);
      case 'aggregate':
        return (await import('../transforms/aggregate.ts')).aggregated(step, inputs[0], room);
      case 'join':
        return (await import('../transforms/join.ts')).joined(step, inputs[0], inputs[1], room);
      default:
        return united(inputs);
    }
  });
}
