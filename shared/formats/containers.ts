import type { Field } from '../buffer/column.ts';
import type { EncoderModule } from '../buffer/encoder.ts';
import type { Reading } from '../buffer/text/reading.ts';
import { TEXT, WIDTH } from '../buffer/types.ts';
import type { NewFile } from '../storage/storage.ts';
import type { Sink } from './sink.ts';
import type { WriteOptions } from './write-options.ts';

/** A format whose files are more than their rows one after another. */
export interface Container {
  hold(name: string, reading: Reading): Field;
  encoder(): Promise<EncoderModule>;
  writer(): Promise<{
    /** Takes the encoder's blocks. `header` is settled. */
    open(file: NewFile, fields: readonly Field[], options: WriteOptions): Promise<Sink>;
  }>;
}

export const CONTAINERS: Readonly<Record<string, Container | undefined>> = {
  xlsx: {
    hold: (name, { type }) => (WIDTH[type.kind] === 0 ? { name, type, inCell: true } : { name, type }),
    encoder: () => import('./xlsx/write-cells.ts'),
    writer: () => import('./xlsx/write-book.ts'),
  },
  parquet: {
    hold(name, { type, far }) {
      if ((type.kind !== 'timestamp' && type.kind !== 'timestamptz') || type.precision <= 6) return { name, type };
      // No type of Parquet's has both nanoseconds and all years.
      return far ? { name, type: TEXT } : { name, type, nearOnly: true };
    },
    encoder: () => import('./parquet/write-blocks.ts'),
    writer: () => import('./parquet/write-file.ts'),
  },
};
