import { bufferOf } from '../buffer/column.ts';
import { DataError } from '../errors.ts';

/** How many bytes tell what a file is. */
export const SIGNATURE_BYTES = 8;

const SIGNATURES: readonly (readonly [start: string, reason: string])[] = [
  ['PK\x03\x04', 'is a zip archive or an Excel workbook, though not by its name; end the name in .zip or .xlsx'],
  ['\x1f\x8b\x08', 'is compressed with gzip, though its name does not say so; add .gz to the name, or unpack it'],
  [
    '\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1',
    'is an Excel 97-2003 workbook (.xls), or one that is protected by a password; save it as .xlsx with no password',
  ],
  ['PAR1\x15', 'is a Parquet file, though not by its name; set `format` (--format) to parquet'],
  ['7z\xbc\xaf\x27\x1c', 'is a 7-Zip archive, which cannot be read; unpack it, or pack it as zip or gzip'],
];

/** Why a file that starts so is not what its name says, if its start tells. */
export function misnamed(head: Uint8Array): string | undefined {
  const start = bufferOf(head).toString('latin1', 0, SIGNATURE_BYTES);
  return SIGNATURES.find(([signature]) => start.startsWith(signature))?.[1];
}

export const MARKUP =
  'is HTML or XML under the name of a workbook, as some systems export it; open it in Excel and save it as .xlsx';

export function isMarkup(head: Uint8Array): boolean {
  return /^\s*</.test(Buffer.from(head.subarray(0, 256)).toString());
}

/** Passes on the bytes of a file that should be text, unless they start as something else. */
export async function* onlyText(chunks: AsyncIterable<Uint8Array>, path: string): AsyncIterable<Uint8Array> {
  let first = true;
  for await (const chunk of chunks) {
    const reason = first && (/\.xls$/i.test(path) && isMarkup(chunk) ? MARKUP : misnamed(chunk));
    if (reason) throw new DataError({ reason });
    first = false;
    yield chunk;
  }
}
