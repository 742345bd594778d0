import type { OpenOptions, Stored } from '../format.ts';
import { preamble } from '../preamble.ts';
import { SEPARATOR } from './reader.ts';
import { recordsOf } from './records.ts';
import { fieldsOf, RowWriter } from './row-writer.ts';
import { findTop } from './top.ts';

/** Streams fixed-width text into the text that `reader` scans. */
export async function* rewrite(file: Stored, options: OpenOptions): AsyncIterable<Uint8Array> {
  const fields = fieldsOf(options);
  const width = fields.reduce((sum, field) => sum + field.width, 0);
  const names = fields.filter(({ kept }) => kept).map(({ name }) => `"${name.replaceAll('"', '""')}"`);
  const writer = new RowWriter(fields, options);
  let above = 0;
  let skipped = options.skipLines ?? 0;
  let started = false;
  for await (const batch of recordsOf(file.text(), options.lineEnd, width)) {
    const count = batch.bounds.length / 2;
    if (!started && (skipped < above + count || batch.last)) {
      const top = findTop(batch, skipped - above, above, fields, options, (text) => file.notice(text));
      yield Buffer.from(`${preamble(top)}${names.join(SEPARATOR)}\n`);
      skipped = top.lines;
      started = true;
    }
    if (started) yield* writer.write(batch, Math.max(0, skipped - above));
    above += count;
  }
}
