import { mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Mode } from '../../shared/pipeline/settings.ts';
import type { Random } from '../workloads/random.ts';

export const TARGETS = ['postgres', 'duckdb', 'folder'] as const;
export type TargetKind = (typeof TARGETS)[number];

/** How a load is set up. */
export interface Scenario {
  readonly target: TargetKind;
  readonly mode: Mode;
  /** An earlier load has left rows and a ledger. */
  readonly loadedBefore: boolean;
  readonly declared: boolean;
  /** Several items, among them ranges of one file. */
  readonly split: boolean;
  readonly connections: number;
  readonly commitRows?: number;
  readonly rejects?: 'file' | 'table';
}

/** `id`, `amount` and `note`. */
export type Row = readonly [string, string, string];

export interface InputFile {
  readonly path: string;
  /** Its good rows. */
  readonly rows: readonly Row[];
  readonly badLines: readonly number[];
}

export interface Input {
  /** What the earlier load read. */
  readonly earlier: readonly InputFile[];
  readonly files: readonly InputFile[];
}

const FILES = 5;
const LARGE_FILE = 2;

/** Draws what `given` leaves open, among the settings that go with it. */
export function drawScenario(random: Random, given: Partial<Scenario> & Pick<Scenario, 'target'>): Scenario {
  const table = given.target !== 'folder';
  const mode = given.mode ?? random.pick<Mode>(['append', 'append', 'replace', table ? 'upsert' : 'append']);
  const mayStep = table && mode === 'append' && !given.split && (given.connections ?? 1) === 1;
  const steps = given.commitRows !== undefined || (mayStep && random.chance(0.4));
  const rejects = random.pick([undefined, 'file', table ? 'table' : 'file'] as const);
  const drawn = {
    mode,
    loadedBefore: mode !== 'append' || random.chance(0.4),
    declared: random.chance(0.5),
    split: !steps && random.chance(0.6),
    connections: table && !steps && random.chance(0.3) ? 3 : 1,
    commitRows: steps ? random.between(250, 600) : undefined,
    rejects,
    ...given,
  };
  // Only a declared type makes a bad value a bad row.
  return { ...drawn, declared: drawn.declared || drawn.rejects !== undefined };
}

export function describeScenario(scenario: Scenario): string {
  return Object.entries(scenario)
    .flatMap(([key, value]) => (value ? (value === true ? key : `${key}=${value}`) : []))
    .join(' ');
}

/** Writes `earlier/` and `in/`. In an upsert, keys repeat within files, across files and across the two loads. */
export function writeInput(random: Random, scenario: Scenario, folder: string): Input {
  let id = 0;
  let written = 0;
  const write = (place: string, count: number, bad: boolean): InputFile => {
    const path = join(folder, place, `${written}.csv`);
    const rows: Row[] = [];
    const badLines: number[] = [];
    const lines = ['id,amount,note'];
    for (let row = 0; row < count; row++) {
      const key = String(scenario.mode === 'upsert' ? random.between(1, 900) : ++id);
      if (bad && row > 0 && random.chance(0.02)) {
        badLines.push(lines.push(`${key},none,bad`));
        continue;
      }
      // Lines inside the quotes look like records, and a few notes are longer than an item, so ranges are misjudged.
      const inner = random.chance(0.002) ? 900 : random.chance(0.3) ? random.between(1, 4) : 0;
      const note = `note ${random.digits(6)}${'\n7,7,inside'.repeat(inner)}`;
      const amount = random.integer(1, 99_999);
      rows.push([key, amount, note]);
      lines.push(...`${key},${amount},${inner > 0 ? `"${note}"` : note}`.split('\n'));
    }
    mkdirSync(join(folder, place), { recursive: true });
    writeFileSync(path, `${lines.join('\n')}\n`);
    const modified = 1_700_000_000 + written++;
    utimesSync(path, modified, modified);
    return { path, rows, badLines };
  };
  const earlier = scenario.loadedBefore ? [write('earlier', 100, false)] : [];
  const files = Array.from({ length: FILES }, (_, index) =>
    write('in', index === LARGE_FILE ? 900 : random.between(50, 200), scenario.rejects !== undefined),
  );
  return { earlier, files };
}

/** The rows of the target once these files are loaded, worked out with none of Millrace's code. */
export function expectedRows({ mode }: Scenario, { earlier }: Input, files: readonly InputFile[]): Row[] {
  const rows = [...(mode === 'replace' && files.length > 0 ? [] : earlier), ...files].flatMap((file) => file.rows);
  return mode === 'upsert' ? [...new Map(rows.map((row) => [row[0], row])).values()] : rows;
}
