import { expect, it } from 'vitest';
import { printAll } from '../../../shared/buffer/text/print.ts';
import { Decoder } from '../../../shared/databases/mssql/decoder.ts';
import { readColumns } from '../../../shared/databases/mssql/result-types.ts';
import { sourceColumn, typeOf } from '../../../shared/databases/mssql/source-types.ts';
import { ReceiveBuffer } from '../../../shared/databases/receive-buffer.ts';
import { Watchdog } from '../../../shared/databases/watchdog.ts';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const LATIN = '0904d00034';
const POINTER = `10 ${'aa'.repeat(16)} ${'bb'.repeat(8)}`;
const UNKNOWN = 'feffffffffffffff';
const VARIANT = '62 491f0000';

/** Forms that the test server does not send, worked out from MS-TDS 2.2.5 and 2.2.7: a type, a value, and what is read. */
const FORMS = [
  ['38', 'feffffff', '-2'],
  ['3c', '00000000 dc0c0300', '19.9900'],
  ['32', '01', 'true'],
  [`23 ffffff7f ${LATIN} 01 0100 7400`, `${POINTER} 02000000 61e9`, 'aé'],
  [`63 feffff7f ${LATIN} 02 0100 7300 0100 7400`, `${POINTER} 02000000 e565`, '日'],
  ['22 ffffff7f 00', '00', null],
  ['f1 01 01 6400 01 6f00 0100 6300', `${UNKNOWN} 01000000 3d 02000000 d800 03000000 de 6100 00000000`, '😀a'],
  ['f0 7c03 01 6400 01 7300 01 6800 0100 6100', `${UNKNOWN} 01000000 58 00000000`, '\\x58'],
  [`a7 ffff 1104d00000`, `0200000000000000 01000000 93 01000000 fa 00000000`, '日'],
  [VARIANT, '09000000 6c 02 0502 00 e9030000', '-10.01'],
  [VARIANT, `0b000000 e7 07 ${LATIN} 401f e565`, '日'],
  [VARIANT, '0b000000 2a 01 07 87d6120000 000000', '0001-01-01T00:00:00.1234567'],
  [VARIANT, '0a000000 3e 00 343333333333d33f', '0.30000000000000004'],
  [VARIANT, '00000000', null],
] as const;

function received(bytes: Buffer) {
  const input = new ReceiveBuffer(
    { pause() {}, resume() {} },
    new Watchdog(
      'test',
      60,
      async () => true,
      () => {},
    ),
  );
  const drip = async () => {
    for (const byte of bytes) {
      input.push(Buffer.of(byte));
      await new Promise(setImmediate);
    }
    input.fail(new Error('there are no more bytes'));
  };
  void drip();
  return input;
}

const metadata = (types: readonly string[], userType = '00') =>
  `${types.length.toString(16).padStart(2, '0')}00 ${types.map((type) => `${userType}000000 0000 ${type} 01 7600`).join(' ')}`;

it.for(['in view', 'in pieces'])('reads every form of value, %s, when the bytes come one by one', async (way) => {
  const values = FORMS.map(([, value]) => value);
  const sparse = values.filter((_, index) => index % 2 === 0);
  const input = received(
    hex(`${metadata(FORMS.map(([type]) => type))} d1 ${values.join('')} d2 aa2a ${sparse.join('')}`),
  );
  const columns = await readColumns(input);
  const decoder = new Decoder(columns);
  while (decoder.batch.rows < 2) {
    await (way === 'in view' ? input.more() : input.need(1));
    if (way === 'in view') decoder.readRows(input);
    else await decoder.readLongRow(input);
  }
  expect(decoder.batch.take().columns.map((column, index) => printAll(column, typeOf(columns[index]), 2))).toEqual(
    FORMS.map(([, , read], index) => [read, index % 2 === 0 ? read : null]),
  );
});

it('makes a rowversion a sortable column that can be written', async () => {
  const [column] = await readColumns(received(hex(metadata(['ad 0800'], '50'))));
  expect(sourceColumn(column, { encoding: undefined, babelfish: false })).toMatchObject({
    field: { type: { kind: 'bytes' } },
    typeName: 'rowversion',
    native: 'binary(8)',
    sortable: true,
  });
});
