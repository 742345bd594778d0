// DuckDB's lexer is a copy of PostgreSQL's.
export { syntax } from '../postgres/syntax.ts';
