import { closeSync, constants, ftruncateSync, mkdtempSync, openSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Field } from '../../buffer/column.ts';
import { RunError } from '../../errors.ts';
import { onDisk } from '../../storage/local/file.ts';
import type { BulkLoad, Connection, TableName } from '../database.ts';
import { quoteAll, quoteTable } from '../sql.ts';
import { type Pages, parquetFile } from './parquet.ts';

/** DuckDB shares a file among its threads by row group. */
const GROUPS_A_FILE = Math.min(Math.max(2, availableParallelism()), 6);
/** Each group leaves a row group of the table partly full, which costs DuckDB far more than its rows. So they are large. */
const FILE_BYTES = GROUPS_A_FILE * (16 << 20);

const PREFIX = 'millrace-rows-';
/** A folder is touched with each file, so one that is this old was left by a process that was killed. */
const DEAD_AFTER_MS = 3_600_000;

let swept: Promise<void> | undefined;

async function removeDeadFiles(): Promise<void> {
  for (const name of await readdir(tmpdir())) {
    if (!name.startsWith(PREFIX)) continue;
    const folder = join(tmpdir(), name);
    // It may be another user's, or be gone by now.
    await stat(folder)
      .then(({ mtimeMs }) => (mtimeMs + DEAD_AFTER_MS < Date.now() ? rm(folder, { recursive: true }) : undefined))
      .catch(() => {});
  }
}

/** Gathers blocks into temporary files, and has DuckDB insert one while the next is being gathered. */
export class ParquetLoad implements BulkLoad {
  readonly #connection: Connection;
  readonly #insert: string;
  readonly #fields: readonly Field[];
  #memory = new Uint8Array(0);
  #held: Pages[] = [];
  #bytes = 0;
  #folder: string | undefined;
  #files = 0;
  #inserting: Promise<void> = Promise.resolve();

  constructor(connection: Connection, table: TableName, fields: readonly Field[]) {
    this.#connection = connection;
    this.#insert = `INSERT INTO ${quoteTable(table)} (${quoteAll(fields)}) FROM read_parquet($1, hive_partitioning = false)`;
    this.#fields = fields;
    swept ??= removeDeadFiles().catch(() => {});
  }

  async write(bytes: Uint8Array, rows: number): Promise<void> {
    if (this.#bytes + bytes.length > FILE_BYTES) await this.#flush();
    if (this.#bytes + bytes.length > this.#memory.length)
      this.#memory = new Uint8Array(Math.max(FILE_BYTES, bytes.length));
    this.#memory.set(bytes, this.#bytes);
    this.#held.push({ bytes: this.#memory.subarray(this.#bytes, this.#bytes + bytes.length), rows });
    this.#bytes += bytes.length;
  }

  async end(): Promise<void> {
    await this.#flush();
    await this.#inserting;
    this.#remove();
    await swept;
  }

  async abort(): Promise<void> {
    await this.#inserting.catch(() => {});
    this.#remove();
  }

  async #flush(): Promise<void> {
    const held = this.#held.splice(0);
    if (held.length === 0) return;
    const size = Math.ceil(held.length / GROUPS_A_FILE);
    const groups = Array.from({ length: Math.ceil(held.length / size) }, (_, i) =>
      held.slice(i * size, (i + 1) * size),
    );
    const path = this.#write(parquetFile(this.#fields, groups));
    this.#bytes = 0;
    await this.#inserting;
    this.#inserting = this.#insertFile(
      path,
      held.reduce((sum, pages) => sum + pages.rows, 0),
    );
    // The error is thrown by the call that next waits for it.
    this.#inserting.catch(() => {});
  }

  /** Two files take turns. Writing over one spares the system making and freeing its pages. */
  #write(parts: readonly Uint8Array[]): string {
    return onDisk(`a temporary file in ${tmpdir()}`, () => {
      if (this.#folder === undefined) process.on('exit', this.#remove);
      this.#folder ??= mkdtempSync(join(tmpdir(), PREFIX));
      utimesSync(this.#folder, new Date(), new Date());
      const path = join(this.#folder, `${this.#files++ % 2}.parquet`);
      const descriptor = openSync(path, constants.O_WRONLY | constants.O_CREAT);
      try {
        for (const part of parts) writeFileSync(descriptor, part);
        ftruncateSync(
          descriptor,
          parts.reduce((sum, part) => sum + part.length, 0),
        );
      } finally {
        closeSync(descriptor);
      }
      return path;
    });
  }

  readonly #remove = (): void => {
    process.off('exit', this.#remove);
    if (this.#folder !== undefined) rmSync(this.#folder, { recursive: true, force: true });
    this.#folder = undefined;
  };

  async #insertFile(path: string, rows: number): Promise<void> {
    const inserted = await this.#connection.run(this.#insert, [path.replace(/[*?[]/g, '[$&]')]);
    if (inserted !== rows) throw new RunError(`DuckDB took ${inserted} of ${rows} rows, so the load was rolled back`);
  }
}
