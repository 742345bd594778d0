import { convert } from '../buffer/convert.ts';
import { commonType, indexOfName, nameKey, typeName } from '../buffer/types.ts';
import { ConfigError, RunError, show } from '../errors.ts';
import { nullColumn } from './holding.ts';
import type { FlowField, Stream } from './step.ts';

/** The rows of each stream in turn. Columns are matched by name, and one that a stream lacks is NULL. */
export function united(streams: readonly Stream[]): Stream {
  if (streams.length === 1) return streams[0];
  const byKey = new Map<string, FlowField>();
  for (const field of streams.flatMap(({ fields }) => fields))
    byKey.set(nameKey(field.name), merged(byKey.get(nameKey(field.name)) ?? field, field));
  const fields = [...byKey.values()];
  return {
    fields,
    tracking: streams[0].tracking,
    async *buffers() {
      for (const stream of streams) {
        const places = fields.map(({ name }) => indexOfName(stream.fields, name));
        for await (const { rows, columns } of stream.buffers()) {
          const own = fields.map(({ name, type }, index) => {
            const from = stream.fields[places[index]];
            if (!from || from.empty) return nullColumn(type, rows);
            return convert(columns[places[index]], from.type, type, rows, {}, (_, reason) => {
              throw new RunError(`in a union, a value of the column ${show(name)} ${reason}`);
            });
          });
          yield { rows, columns: [...own, ...columns.slice(stream.fields.length)] };
        }
      }
    },
  };
}

function merged(a: FlowField, b: FlowField): FlowField {
  if (a.empty || b.empty) return a.empty ? { ...b, name: a.name } : a;
  const type = commonType(a.type, b.type);
  if (!type)
    throw new ConfigError(
      `the column ${show(a.name)} is ${typeName(a.type)} in one branch and ${typeName(b.type)} in another; declare or convert one`,
    );
  return { name: a.name, type, maxLength: a.maxLength && b.maxLength && Math.max(a.maxLength, b.maxLength) };
}
