import { emptyProfile } from '../buffer/text/profile.ts';
import { nameKey } from '../buffer/types.ts';
import type { Resources } from '../engine/runtime.ts';
import type { Tree, TypedSegment } from '../engine/tree.ts';
import { ConfigError, show } from '../errors.ts';
import type { Reading } from '../flow/model.ts';
import type { Unit } from '../ledger/unit.ts';
import { scriptSource } from '../transforms/script.ts';
import type { FlowField } from '../transforms/step.ts';
import { listFreshRead, typedReading } from './reads.ts';
import type { Described, ListRequest, RunIdentity, Selection, Slice, Source, SourceContext } from './source.ts';

/** The rows that a user's module gives. Each run of it is one unit. */
export class ScriptSource implements Source {
  readonly isText = false;
  readonly isVolatile = true;
  readonly #context: SourceContext;
  readonly #path: string;
  #fields: readonly FlowField[] = [];

  constructor(context: SourceContext, path: string) {
    this.#context = context;
    this.#path = path;
  }

  async list(requests: readonly ListRequest[], run: RunIdentity): Promise<Selection[]> {
    const { fields } = await this.#open(run.startedAt);
    this.#fields = fields;
    const selections = await listFreshRead(
      [`${this.#path} as ${this.#context.branch}`],
      requests,
      run,
      this.#context.flow,
    );
    return selections.map((each) => ({ ...each, units: each.units.map((unit) => ({ ...unit, read: { fields } })) }));
  }

  async describe(): Promise<Described> {
    for (const { name } of this.#context.options.columns)
      if (!this.#fields.some((field) => nameKey(field.name) === nameKey(name)))
        throw new ConfigError(`the declared column ${show(name)} is not in the \`output\` of ${this.#path}`);
    const profiles = this.#fields.map(({ name, type }) => ({ name, type, profile: emptyProfile() }));
    return { evidence: { named: true, settled: true, profiles }, failures: [] };
  }

  async split(_: readonly Unit[], units: readonly number[]): Promise<Slice[]> {
    return [{ units }];
  }

  weigh(): number {
    return 0;
  }

  read(units: readonly Unit[], { units: [unit] }: Slice, tree: Tree, resources: Resources): Reading {
    const { fields } = units[unit].read as { fields: readonly FlowField[] };
    const opening = (): ReturnType<typeof scriptSource> => this.#open(units[unit].modified);
    async function* segments(): AsyncIterable<Omit<TypedSegment, 'above'>> {
      for await (const { bad, ...buffer } of (await opening()).batches()) yield { buffer, bad };
    }
    return typedReading(this.#context, { ...tree, from: fields, unit, path: this.#path }, resources, { segments });
  }

  async #open(startedAt: number): ReturnType<typeof scriptSource> {
    const { programs, options } = this.#context;
    return scriptSource(await programs.script(options, this.#path), programs.settingAt(startedAt));
  }
}
