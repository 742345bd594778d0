import { firstOf, type Statements, standardStatements } from '../statements.ts';
import type { PostgresConnection } from './connection.ts';
import { Decoder, isBinary } from './decoder.ts';
import { failure } from './driver.ts';
import { describeColumns } from './source-catalog.ts';
import { syntax } from './syntax.ts';
import { Wire } from './wire.ts';

export const statements: Statements = {
  ...standardStatements(syntax),
  async firstRow(connection, statement) {
    const { session } = connection as PostgresConnection;
    const wire = new Wire(session);
    try {
      const columns = await describeColumns((each) => wire.select(each), await wire.describe(statement.text), []);
      const types = columns.map(({ field }) => field.type);
      const decoder = new Decoder(types, (index) => columns[index].bare === 'money');
      return await firstOf(
        wire.stream(statement, types.map(isBinary), decoder),
        columns.map(({ field }) => field),
      );
    } catch (error) {
      throw failure(session.url, error);
    }
  },
};
