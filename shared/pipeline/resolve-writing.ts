import { isUnicode, Repertoire } from '../buffer/repertoire.ts';
import { WRITERS } from '../formats/index.ts';
import { WRITE_OPTIONS, type WriteOptions } from '../formats/write-options.ts';
import { appliesTo, readOptions } from '../options/option.ts';
import type { Field } from './field.ts';

/** What quoting, line ends, numbers, dates and bytes are written with. */
const PRINTED = '"\r\n\t,0123456789+-.:\\abcdefilnrstuxyINTZ';

/** Reads the options of a target that say how a file is written. */
export function resolveWriting(field: Field): Partial<WriteOptions> {
  const options = readOptions(WRITE_OPTIONS, field);
  const { encoding, separator = '', bom } = options;
  if (encoding === undefined || isUnicode(encoding)) return options;
  const repertoire = Repertoire.of(encoding);
  if (repertoire.lacking(PRINTED)) field.at('encoding').wrong('lacks characters that numbers and dates need.');
  else if (repertoire.lacking(separator)) field.at('separator').wrong(`has a character that ${encoding} lacks.`);
  if (bom && repertoire.lacking('\ufeff'))
    field.at('bom').wrong(`does not go with ${encoding}, which has no such mark.`);
  return options;
}

export function checkWriting(field: Field, options: Partial<WriteOptions>, format: WriteOptions['format']): void {
  for (const [key, option] of Object.entries(WRITE_OPTIONS))
    if (key in options && !appliesTo(option, format))
      field
        .at(key)
        .wrong(`does not apply to ${WRITERS[format].title}${key === 'encoding' ? ', which is always UTF-8' : ''}.`);
}
