import type { Connection, TableName } from '../database.ts';
import { quoteTable } from '../sql.ts';
import type { CatalogType } from './types.ts';

export interface CatalogColumn extends CatalogType {
  readonly name: string;
  readonly nullable: boolean;
  readonly identity: boolean;
  readonly computed: boolean;
  /** Other than 0 for the period of a temporal table. */
  readonly generated: number;
  /** Other than 0 for a column with a default. */
  readonly defaultId: number;
  readonly id: number;
}

export function isTemporary({ schema, name }: TableName): boolean {
  return schema === undefined && name.startsWith('#');
}

/** None if there is no such table. */
export function columnsOf(connection: Connection, table: TableName): Promise<CatalogColumn[]> {
  const [sys, object] = isTemporary(table)
    ? ['tempdb.sys', `tempdb..${quoteTable(table)}`]
    : ['sys', quoteTable(table)];
  // The login may not see an alias type, and can always see the type that it is made of. 240 stands for all CLR types.
  return connection.select<CatalogColumn>(
    `SELECT c.name AS "name", c.column_id AS "id", COALESCE(t.name, TYPE_NAME(c.system_type_id), N'unknown') AS "type",
      c.max_length AS "length", c.precision AS "precision", c.scale AS "scale", c.collation_name AS "collation",
      CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int) AS "codePage", c.is_nullable AS "nullable",
      c.is_identity AS "identity", c.is_computed AS "computed", c.generated_always_type AS "generated",
      c.default_object_id AS "defaultId"
    FROM ${sys}.columns c
    LEFT JOIN ${sys}.types t ON t.user_type_id = c.user_type_id AND (t.is_user_defined = 0 OR c.system_type_id = 240)
    WHERE c.object_id = OBJECT_ID($1) ORDER BY c.column_id`,
    [object],
  );
}

type Traits = Record<'triggers' | 'columnstore', number>;

/** What a table has that bears on a bulk load. */
export async function traitsOf(connection: Connection, table: TableName): Promise<Traits> {
  if (isTemporary(table)) return { triggers: 0, columnstore: 0 };
  const [traits] = await connection.select<Traits>(
    `SELECT (SELECT COUNT(*) FROM sys.triggers WHERE parent_id = OBJECT_ID($1)) AS "triggers",
      (SELECT COUNT(*) FROM sys.indexes WHERE object_id = OBJECT_ID($1) AND type = 5) AS "columnstore"`,
    [quoteTable(table)],
  );
  return traits;
}
