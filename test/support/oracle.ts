import { randomBytes } from 'node:crypto';
import oracledb from 'oracledb';
import { describe } from 'vitest';
import { parseAddress } from '../../shared/databases/oracle/url.ts';
import { afterFile } from './cleanup.ts';
import { serveFake } from './oracle-fake/fake.ts';
import type { FakeServer } from './oracle-fake/server.ts';
import { freshDatabase } from './postgres.ts';

/** Its login must be able to create users and grant to them, as SYSTEM is. */
const liveUrl = process.env.ORACLE_URL;

export interface OracleSchema {
  readonly url: string;
  /** Runs one statement, and commits. Numbers and CLOBs come as text, and names that are not quoted in lower case. */
  query(sql: string): Promise<Record<string, unknown>[]>;
}

/** `describe` for tests that need a real Oracle. They are skipped unless ORACLE_URL names one. */
export function describeOracle(name: string, body: () => void) {
  (liveUrl ? describe : describe.skip)(name, body);
}

/** An empty schema of the real server. It lasts until the test file ends. */
export async function freshOracle(): Promise<OracleSchema> {
  if (!liveUrl) throw new Error('ORACLE_URL is not set. Put this test inside describeOracle.');
  const [user, password] = [
    `MR_${randomBytes(6).toString('hex').toUpperCase()}`,
    `Pw_${randomBytes(8).toString('hex')}1`,
  ];
  await query(liveUrl, `CREATE USER ${user} IDENTIFIED BY "${password}"`);
  afterFile(() => query(liveUrl, `DROP USER ${user} CASCADE`).then(() => {}));
  await query(
    liveUrl,
    `GRANT CREATE SESSION, CREATE TABLE, CREATE VIEW, CREATE TRIGGER, CREATE SEQUENCE, UNLIMITED TABLESPACE, SELECT ANY DICTIONARY TO ${user}`,
  );
  const url = liveUrl.replace(/\/\/[^?]*@/, `//${user}:${password}@`);
  return { url, query: (sql) => query(url, sql) };
}

/** An empty schema of the fake, which only this process reaches. Use it inside describePostgres. */
export async function fakeOracle(): Promise<OracleSchema & { server: FakeServer }> {
  const { server, url } = serveFake((await freshDatabase()).url);
  afterFile(() => server.stop());
  await server.setUp();
  const own = async (sql: string) => {
    const rows = await query(url, sql);
    // What is left is Millrace's own SQL.
    server.statements.delete(sql);
    return rows;
  };
  return { url, server, query: own };
}

async function query(url: string, sql: string): Promise<Record<string, unknown>[]> {
  const address = parseAddress(url);
  if (typeof address === 'string') throw new Error(`ORACLE_URL ${address}`);
  const connection = await oracledb.getConnection(address.attributes);
  try {
    await connection.execute("ALTER SESSION SET TIME_ZONE = '+00:00' NLS_NUMERIC_CHARACTERS = '.,'");
    const { metaData = [], rows = [] } = await connection.execute<unknown[]>(sql, [], {
      autoCommit: true,
      fetchTypeHandler: ({ dbType }) =>
        dbType === oracledb.DB_TYPE_NUMBER
          ? { type: oracledb.STRING, converter: (digits) => digits?.replace(/(?<!\d)\./, '0.') ?? null }
          : undefined,
    });
    const names = metaData.map(({ name }) => (name === name.toUpperCase() ? name.toLowerCase() : name));
    for (const row of rows) {
      for (const [index, value] of row.entries()) {
        const lob = value as oracledb.Lob | null;
        if (lob?.getData)
          row[index] = lob.length > 0 ? await lob.getData() : lob.type === oracledb.BLOB ? Buffer.of() : '';
      }
    }
    return rows.map((row) => Object.fromEntries(row.map((value, index) => [names[index], value])));
  } finally {
    await connection.close();
  }
}
