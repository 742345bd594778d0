import { firstOf, STANDARD, type Statements } from '../statements.ts';
import type { Session } from './connection.ts';
import { Decoder, isBinary } from './decoder.ts';
import { failure } from './link.ts';
import { describeColumns } from './source-catalog.ts';
import { Wire } from './wire.ts';

export const statements: Statements = {
  ...STANDARD,
  async firstRow(connection, statement) {
    const { link } = connection as Session;
    const wire = new Wire(link);
    try {
      const columns = await describeColumns((each) => wire.select(each), await wire.describe(statement.text), []);
      const types = columns.map(({ field }) => field.type);
      const decoder = new Decoder(types, (index) => columns[index].bare === 'money');
      return await firstOf(
        wire.stream(statement, types.map(isBinary), decoder),
        columns.map(({ field }) => field),
      );
    } catch (error) {
      throw failure(link.url, error);
    }
  },
};
