import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { queryDuckdb } from '../../test/support/duckdb.ts';
import type { Case, LoadJob, Sink } from '../case.ts';
import { CLI, millrace } from '../jobs.ts';
import { csvFile } from '../sinks.ts';
import { literal } from '../sql.ts';
import { W6 } from '../workloads/facts.ts';

/** It holds for half the rows, in no pattern, and reads the same in SQL. */
const IS_LARGE = 'quantity > 10';

/** Two files, which together hold all rows. The checksum does not see which file a row is in. */
const twoCsvFiles: Sink = async (columns, folder, tools) => {
  mkdirSync(join(folder, 'large'));
  const [small, large] = [await csvFile(columns, folder, tools), await csvFile(columns, join(folder, 'large'), tools)];
  return {
    target: small.target,
    async digest() {
      const [{ misplaced }] = await queryDuckdb(
        ':memory:',
        `SELECT (SELECT count(*) FROM read_csv(${literal(small.target)}) WHERE ${IS_LARGE})
          + (SELECT count(*) FROM read_csv(${literal(large.target)}) WHERE NOT ${IS_LARGE}) AS misplaced`,
      );
      if (Number(misplaced) > 0) throw new Error(`${misplaced} rows are in the wrong file.`);
      const [a, b] = [await small.digest(), await large.digest()];
      return { rows: a.rows + b.rows, checksum: String(BigInt(a.checksum) + BigInt(b.checksum)) };
    },
  };
};

const split: LoadJob = {
  label: 'Millrace',
  workload: W6,
  sink: twoCsvFiles,
  commands({ node }, { source }, { target }) {
    const file = join(dirname(target), 'pipeline.yaml');
    const branches = { large: { target: join('large', basename(target)) } };
    writeFileSync(file, JSON.stringify({ source, steps: [{ split: { large: IS_LARGE } }], target, branches }));
    return [[node, CLI, 'run', file]];
  },
};

export const BRANCHES: readonly Case[] = [
  {
    kind: 'speed',
    name: 'steps-split',
    work: 'W6 with a split -> two CSV files',
    subject: split,
    peer: { ...millrace(W6, csvFile), label: 'the straight load to one' },
    goal: { atMost: 1.3 },
  },
];
