import type { EncoderModule } from '../buffer/encoder.ts';
import type { Database } from './database.ts';
import type { SourceDatabase } from './source.ts';
import type { Statements } from './statements.ts';

export type DatabaseKind = 'postgres' | 'duckdb' | 'mssql' | 'oracle';

interface Entry {
  readonly database: () => Promise<{ database: Database }>;
  readonly encoder: () => Promise<EncoderModule>;
}

/** Each loads on first use, and a worker loads only the encoder. */
export const DATABASES: Readonly<Record<string, Entry>> = {
  postgres: { database: () => import('./postgres/index.ts'), encoder: () => import('./postgres/encoder.ts') },
  duckdb: { database: () => import('./duckdb/index.ts'), encoder: () => import('../formats/parquet-pages.ts') },
  mssql: { database: () => import('./mssql/index.ts'), encoder: () => import('./mssql/encoder.ts') },
  oracle: { database: () => import('./oracle/index.ts'), encoder: () => import('./oracle/encoder.ts') },
};

/** The databases that can be read from. */
export const SOURCES: Readonly<Record<string, () => Promise<{ source: SourceDatabase }>>> = {
  postgres: () => import('./postgres/source.ts'),
  duckdb: () => import('./duckdb/source.ts'),
  mssql: () => import('./mssql/source.ts'),
  oracle: () => import('./oracle/source.ts'),
};

/** The databases in which a pipeline's own SQL can run. */
export const STATEMENTS: Readonly<Record<string, () => Promise<{ statements: Statements }>>> = {
  postgres: () => import('./postgres/statements.ts'),
  duckdb: () => import('./duckdb/statements.ts'),
  mssql: () => import('./mssql/statements.ts'),
  oracle: () => import('./oracle/statements.ts'),
};
