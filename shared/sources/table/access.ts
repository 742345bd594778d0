import { DATABASES } from '../../databases/index.ts';
import type { Relation, Snapshot, SourceConnection, SourceDatabase } from '../../databases/source.ts';
import type { DatabaseSource } from '../../pipeline/settings.ts';
import { patiently } from '../../retry.ts';

/** A source database, and the sessions that reach it. */
export class SourceAccess {
  readonly database: SourceDatabase;
  readonly options: DatabaseSource;
  /** Holds no password. */
  readonly name: string;
  readonly #stallSeconds: number;
  #session: Promise<SourceConnection> | undefined;
  #holder: SourceConnection | undefined;
  #reached = false;

  static async open(options: DatabaseSource, stallSeconds: number): Promise<SourceAccess> {
    return new SourceAccess((await DATABASES[options.kind].source()).source, options, stallSeconds);
  }

  private constructor(database: SourceDatabase, options: DatabaseSource, stallSeconds: number) {
    this.database = database;
    this.options = options;
    this.name = database.display(options.connection);
    this.#stallSeconds = stallSeconds;
  }

  session(): Promise<SourceConnection> {
    this.#session ??= this.#connect();
    return this.#session;
  }

  /** Takes a snapshot on a session that stays until `close`. Where there can be none, it returns why. */
  async snapshot(relation: Relation): Promise<Snapshot | string> {
    await this.#holder?.close();
    this.#holder = await this.#connect();
    return this.#holder.snapshot(relation);
  }

  /** Ends what is being read. The next use connects again. */
  async disconnect(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    await (await session?.catch(() => undefined))?.close();
  }

  async close(): Promise<void> {
    await Promise.all([this.disconnect(), this.#holder?.close()]);
  }

  async #connect(): Promise<SourceConnection> {
    const connecting = this.database.connect(this.options.connection, { stallSeconds: this.#stallSeconds });
    const session = await patiently(connecting, this.#reached);
    this.#reached = true;
    return session;
  }
}
