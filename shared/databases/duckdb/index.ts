import type { Connector } from '../connector.ts';
import { syntax } from './syntax.ts';
import { url } from './url.ts';

export const duckdb: Connector = {
  url,
  syntax,
  isFile: true,
  database: () => import('./database.ts'),
  source: () => import('./source.ts'),
  statements: () => import('./statements.ts'),
  encoder: () => import('../../formats/parquet-pages.ts'),
};
