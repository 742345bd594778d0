// What the schema, the resolver and the flags agree on. It is apart from the schema so that `load` needs no zod.

export const SOURCE_DEFAULTS = ['ssis'] as const;
export const TARGET_LINE_ENDS = ['lf', 'crlf'] as const;
export const SKIP_OR_LOAD = ['skip', 'load'] as const;
export const SHORT_ROWS = ['fail', 'pad'] as const;
export const EMPTY_CELLS = ['nulls', 'zero'] as const;
export const EXTRA_DIGITS = ['fail', 'drop'] as const;
export const QUOTINGS = ['needed', 'always', 'never'] as const;
export const THOUSANDS_MARKS = ['.', ',', "'", 'space', 'none'] as const;
export const ESCAPES = ['double', 'backslash'] as const;
export const DECIMAL_MARKS = ['.', ','] as const;
export const DATE_ORDERS = ['dmy', 'mdy'] as const;
export const MODES = ['append', 'replace', 'upsert'] as const;
export const CHANGED_FILES = ['fail', 'load', 'skip', 'replace'] as const;
export const NEW_COLUMNS = ['fail', 'add', 'ignore'] as const;
export const POLICIES = ['round-robin', 'least-busy'] as const;

/** Rejected rows are held in memory until their file commits. */
export const DEFAULT_MAX_ERRORS = 100_000;
export const DEFAULT_LEASE_SECONDS = 3600;
export const DEFAULT_OVERLAP = 10_000;
/** The most rows that an incremental read can remember. */
export const MAX_OVERLAP = 1_000_000;
export const MAX_PARTITIONS = 2000;
export const DEFAULT_STALL_SECONDS = 30;

export const DEFAULT_HISTORY_RUNS = 20;

export const MAX_WORKERS = 256;
export const MAX_CONNECTIONS = 64;
export const MAX_BUFFER_BYTES = 2 ** 30;

/** The target of a load that names none. */
export const DEFAULT_TARGET = 'millrace.duckdb';

export const DISPOSITIONS = ['fail', 'ignore', 'redirect'] as const;
export const NO_MATCH = ['fail', 'redirect', 'null'] as const;
export const JOIN_TYPES = ['inner', 'left', 'full'] as const;
export const OVERWRITES = ['all', 'current'] as const;
