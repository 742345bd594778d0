import { branchesOf } from '../../pipeline/flows.ts';
import type { Branch, Pipeline } from '../../pipeline/model.ts';
import type { Step } from '../../transforms/model.ts';
import { sentBy, takenBy } from '../../transforms/model.ts';

/** A branch's rows after this many of its steps. */
export interface Point {
  readonly branch: Branch;
  readonly steps: number;
}

/** What lies before a point. */
export interface Upstream {
  /** The branches whose sources its rows come from. */
  readonly driving: ReadonlySet<Branch>;
  /** Those whose sources are only joined to them. They are read whole, and no ledger knows of them. */
  readonly joined: ReadonlySet<Branch>;
  /** The steps that its rows have passed, in order. */
  readonly steps: readonly Step[];
}

/** How the branches of a flow hang together. */
export class Topology {
  readonly branches: readonly Branch[];

  constructor(pipeline: Pipeline) {
    this.branches = branchesOf(pipeline);
  }

  /** The branches with a target, in the order written, and then those that just end. */
  get ends(): Branch[] {
    const read = new Set(this.branches.flatMap(inputsOf));
    return [
      ...this.branches.filter(({ loading }) => loading),
      ...this.branches.filter(({ name, loading }) => !loading && !read.has(name)),
    ];
  }

  /** How many branches read the end of this one. */
  readersOf({ name }: Branch): number {
    return this.branches.flatMap(inputsOf).filter((each) => each === name).length;
  }

  named(name: string): Branch | undefined {
    return this.branches.find((branch) => branch.name === name);
  }

  /** The point just before the step that sends rows to a name. */
  senderOf(name: string): Point | undefined {
    for (const branch of this.branches) {
      const steps = branch.steps.findIndex((step) => sentBy(step).includes(name));
      if (steps >= 0) return { branch, steps };
    }
    return undefined;
  }

  upstream(branch: Branch, after = branch.steps.length): Upstream {
    const [driving, joined, steps] = [new Set<Branch>(), new Set<Branch>(), new Set<Step>()];
    const visit = (point: Point | undefined, drives: boolean): void => {
      if (!point) return;
      const { source, from, name } = point.branch;
      const visitNamed = (other: string, still: boolean): void => {
        const found = this.named(other);
        visit(found ? { branch: found, steps: found.steps.length } : this.senderOf(other), still);
      };
      if (source) (drives ? driving : joined).add(point.branch);
      else if (from.length === 0) visit(this.senderOf(name), drives);
      for (const other of from) visitNamed(other, drives);
      for (const step of point.branch.steps.slice(0, point.steps)) {
        for (const other of takenBy(step)) visitNamed(other, drives && step.kind === 'union');
        if (drives) steps.add(step);
      }
    };
    visit({ branch, steps: after }, true);
    return { driving, joined: new Set([...joined].filter((each) => !driving.has(each))), steps: [...steps] };
  }
}

function inputsOf({ from, steps }: Branch): string[] {
  return [...from, ...steps.flatMap(takenBy)];
}
