import { DuckDBInstance, type DuckDBValue, type Json } from '@duckdb/node-api';

/**
 * Opens the database, runs the SQL and closes it again, which frees the file's lock. Gives the rows of the last
 * statement. `BIGINT`, `DECIMAL`, dates and times come as DuckDB's text, so that no digit is lost.
 */
export async function queryDuckdb(path: string, sql: string, params?: DuckDBValue[]): Promise<Record<string, Json>[]> {
  const instance = await DuckDBInstance.create(path, { autoinstall_known_extensions: 'false' });
  try {
    const connection = await instance.connect();
    try {
      return (await connection.runAndReadAll(sql, params)).getRowObjectsJson();
    } finally {
      connection.closeSync();
    }
  } finally {
    instance.closeSync();
  }
}
