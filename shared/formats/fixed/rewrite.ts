import type { OpenOptions, Stored } from '../format.ts';
import { preamble } from '../preamble.ts';
import { findBottom, findTop } from './edges.ts';
import { paddingOf, type Top } from './reader.ts';
import { LAST_RECORDS, recordsOf } from './records.ts';
import { fieldsOf, RowWriter } from './row-writer.ts';

/** Streams fixed-width text into the text that `reader` scans. */
export async function* rewrite(file: Stored, options: OpenOptions): AsyncIterable<Uint8Array> {
  const fields = fieldsOf(options);
  const width = fields.reduce((sum, field) => sum + field.width, 0);
  const writer = new RowWriter(fields, options);
  const { skipLines = 0 } = options;
  const fixed = { fields, options, notice: (text: string) => file.notice(text) };
  let top: Top | undefined;
  for await (const batch of recordsOf(file.text(), options.lineEnd, width)) {
    const { bytes, bounds, above, last } = batch;
    const count = bounds.length / 2;
    if (!top && (skipLines < above + count || last)) {
      top = findTop(batch, skipLines - above, fixed);
      const header = 2 * (top.lines - above - 1);
      if (top.found.header) writer.heading = Buffer.from(bytes.subarray(bounds[header], bounds[header + 1]));
      yield Buffer.from(`${preamble(top)}${'\n'.repeat(paddingOf(top))}${writer.names}\n`);
    }
    if (top) {
      const first = Math.max(0, top.lines - above);
      const bottom = Math.max(first, count - LAST_RECORDS);
      const wholes = last ? findBottom(batch, bottom, fixed, top.typed) : undefined;
      yield* writer.write(batch, first, wholes);
    }
  }
}
