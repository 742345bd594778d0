import type { Move } from '../../databases/database.ts';
import { EVERY_ROW } from '../../databases/dialect.ts';
import { oneOf } from '../../databases/sql.ts';
import type { FileResult } from '../../run/model.ts';

/** Staged files that have the same columns, so that one statement can write their rows. */
export interface FileGroup {
  /** The condition for their rows in the staging table `s`. */
  readonly rows: string;
  readonly columns: Move['columns'];
}

/** With `inOrder`, only neighbours share a group, so that writing group after group keeps the input order. */
export function groupFiles(files: readonly FileResult[], columns: Move['columns'], inOrder: boolean): FileGroup[] {
  if (columns.every(({ lackedBy }) => lackedBy.length === 0)) return [{ rows: EVERY_ROW, columns }];
  const groups: { files: number[]; lacks: readonly number[] }[] = [];
  const latest = new Map<string, (typeof groups)[number]>();
  for (const { file, lacks = [] } of files.filter(({ rows }) => rows > 0).sort((a, b) => a.file - b.file)) {
    let group = latest.get(lacks.join());
    if (!group || (inOrder && group !== groups.at(-1))) {
      group = { files: [], lacks };
      groups.push(group);
      latest.set(lacks.join(), group);
    }
    group.files.push(file);
  }
  return groups.map(({ files, lacks }) => ({
    rows: oneOf('s.mr_file', files),
    // An INSERT needs a column.
    columns: lacks.length === columns.length ? columns : columns.filter((_, index) => !lacks.includes(index)),
  }));
}
