import { crc32 } from 'node:zlib';
import type { Field, RowBuffer } from '../buffer/column.ts';
import { takeRows } from '../buffer/select.ts';
import { printOne } from '../buffer/text/print.ts';
import type { ColumnType } from '../buffer/types.ts';
import { imagesOf, stretchesOf, unitsIn } from '../engine/origins.ts';
import type { Unit } from '../ledger/unit.ts';
import { once } from '../once.ts';
import { project } from '../transforms/holding.ts';
import type { Dealer, Share } from './deliver.ts';
import type { End } from './graph.ts';
import type { Shape } from './model.ts';
import { RowsDigest } from './rows-digest.ts';

/** For each of a load's targets, the places of its outputs. One that is given no rows has none. */
export type Lanes = readonly (readonly number[])[];

const ANY = -1;
const NONE = -2;

/** Sends all rows of one key to one target, in every run, so that each can be upserted by itself. */
export function keyDealer({ schema, key }: Shape, fields: readonly Field[], lanes: Lanes): Dealer {
  const places = key.map((name) => schema.columns.findIndex(({ field }) => field.name === name));
  const keys = places.map((place) => ({ place, type: fields[place].type }));
  return {
    split(buffer) {
      const targets = Int32Array.from({ length: buffer.rows }, (_, row) => {
        const texts = keys.map(({ place, type }) => keyText(printOne(buffer.columns[place], type, row) ?? '', type));
        return crc32(texts.join('\n')) % lanes.length;
      });
      return splitBy(targets, buffer, fields, lanes);
    },
  };
}

/** The same for values that some table takes for the same, and for a value before and after its column is widened. */
function keyText(text: string, { kind }: ColumnType): string {
  if (kind === 'timestamptz') return String(Date.parse(text));
  const plain = text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().trimEnd();
  return plain
    .replace(/(\.\d*?)0+$/, '$1')
    .replace(/\.$/, '')
    .replace(/^-0$/, '0')
    .replace(/[t ]00:00:00$/, '');
}

/** How far the rows of one unit have come. */
interface Dealing {
  readonly stretches: number[];
  readonly digest?: RowsDigest;
  /** Of an earlier deal: the place of the stretch that comes next, and what is left of the one before. */
  next: number;
  left: number;
}

/**
 * Notes which target each row goes to, for targets that commit one after another. Of a unit that only some of them
 * have committed, it gives the others the rows that they were dealt then.
 */
export function notingDealer(
  all: readonly Unit[],
  { place: load, targets: own }: End,
  { schema }: Shape,
  fields: readonly Field[],
  lanes: Lanes,
): Dealer {
  const unitAt = schema.columns.length + 1;
  // The columns that come from the source as they are, and so are the same in every run.
  const passed = schema.columns.flatMap((column, place) => ('key' in column && !column.made ? place : []));
  const passedFields = passed.map((place) => fields[place]);
  const wants = (target: number, unit: number): boolean => Boolean(all[unit].claims[own[target]]);
  const dealings = new Map<number, Dealing>();
  const dealingOf = (unit: number): Dealing => {
    if (!dealings.has(unit)) {
      const digest = all[unit].read === undefined ? undefined : new RowsDigest();
      dealings.set(unit, { stretches: [], digest, next: 0, left: 0 });
    }
    return dealings.get(unit) as Dealing;
  };
  return {
    split(buffer) {
      const units = unitsIn(buffer.columns[unitAt], buffer.rows);
      const images = once(() => imagesOf(project(buffer, passed), passedFields));
      const targets = new Int32Array(buffer.rows).fill(ANY);
      for (const [unit, from, to] of stretchesOf(units)) {
        const dealing = dealingOf(unit);
        const earlier = all[unit].deals?.[load]?.stretches;
        let row = earlier ? from : to;
        while (earlier && row < to && (dealing.left > 0 || dealing.next < earlier.length)) {
          if (dealing.left === 0) [dealing.left, dealing.next] = [earlier[dealing.next + 1], dealing.next + 2];
          const [target, rows] = [earlier[dealing.next - 2], Math.min(dealing.left, to - row)];
          targets.fill(wants(target, unit) ? target : NONE, row, row + rows);
          dealing.left -= rows;
          row += rows;
        }
        // A table may have gained rows since, which are for the next run.
        targets.fill(NONE, row, to);
        dealing.digest?.add(images(), from, row);
      }
      return splitBy(targets, buffer, fields, lanes);
    },
    note({ columns, rows }) {
      const units = unitsIn(columns[unitAt], rows);
      return (output) => {
        const target = lanes.findIndex((outputs) => outputs.includes(output));
        for (const [unit, from, to] of stretchesOf(units)) {
          const { stretches } = dealingOf(unit);
          if (stretches.at(-2) === target) stretches[stretches.length - 1] += to - from;
          else stretches.push(target, to - from);
        }
      };
    },
    resultOf(unit, rows) {
      const { stretches, digest } = dealingOf(unit);
      const deal = all[unit].deals?.[load];
      if (!deal) return { rows, deal: { stretches, digest: digest?.hex } };
      let [dealt, held] = [0, 0];
      for (let at = 0; at < deal.stretches.length; at += 2) {
        dealt += deal.stretches[at + 1];
        if (!wants(deal.stretches[at], unit)) held += deal.stretches[at + 1];
      }
      const isSame = digest ? rows >= dealt && digest.hex === deal.digest : rows === dealt;
      return isSame ? { rows: dealt, held, deal } : undefined;
    },
  };
}

function splitBy(targets: Int32Array, buffer: RowBuffer, fields: readonly Field[], lanes: Lanes): Share[] {
  if (targets.every((target) => target === ANY)) return [{ rows: buffer }];
  return [ANY, ...lanes.keys()].flatMap((target) => {
    const places = Int32Array.from(targets.keys()).filter((row) => targets[row] === target);
    if (places.length === 0 || lanes[target]?.length === 0) return [];
    return { rows: takeRows(buffer, fields, places), output: lanes[target]?.[0] };
  });
}
