import { describe, expect, test } from 'vitest';
import { evaluate } from './support.ts';

/** Each case is an expression, its value as a text target writes it, and perhaps its type. */
function cases(title: string, list: readonly (readonly [string, string | null, string?])[]) {
  describe(title, () => {
    for (const [text, value, type] of list) {
      test(text, () =>
        expect(evaluate(text)).toEqual({ type: type ?? expect.any(String), values: [value], faults: [] }),
      );
    }
  });
}

cases('literals', [
  ['457', '457', 'int32'],
  ['785u', '785', 'int64'],
  ['986L', '986', 'int64'],
  ['18446744073709551615ul', '18446744073709551615', 'decimal(20,0)'],
  ['9007199254740993', '9007199254740993', 'int64'],
  ['0xFF0A', '65290', 'int32'],
  ['0X000010000U', '65536', 'int64'],
  ['.9', '0.9', 'decimal(1,1)'],
  ['6.', '6', 'decimal(1,0)'],
  ['8.0', '8.0', 'decimal(2,1)'],
  ['4E8l', '400000000', 'float64'],
  ['13e-2f', '0.13', 'float32'],
  ['1.E-4f', '0.0001', 'float32'],
  ['2.5L', '2.5', 'float64'],
  [`${'9'.repeat(39)}.5 + 1`, `1${'0'.repeat(39)}.5`, 'number'],
  [String.raw`"a\t\"b\"\\\x00e9\xD83D\xDE00"`, 'a\t"b"\\é😀', 'text'],
  ['tRUE', 'true', 'bool'],
  ['NULL(DT_NUMERIC,7,3)', null, 'decimal(7,3)'],
  ['NULL(DT_STR,10,1252)', null, 'text'],
]);

cases('operators', [
  ['2 + 3 * 4 - 1', '13'],
  ['20 - 5 - 3', '12'],
  ['-7 / 2', '-3', 'int32'],
  ['42 % 13', '3'],
  ['-7 % 3', '-1'],
  ['7.5 % 2', '1.5'],
  ['0.1 + 0.2 == 0.3', 'true'],
  ['19.99 * 1.25', '24.9875', 'decimal(8,4)'],
  ['2.0 / 3', '0.666666666667', 'decimal(13,12)'],
  ['9007199254740992 + 1', '9007199254740993'],
  ['1 + 0.5e0', '1.5', 'float64'],
  ['(DT_R8)(0 * -1)', '0'],
  ['(DT_UI4)1 - 2', '-1', 'int64'],
  ['(DT_UI8)1 - 2', '-1', 'decimal(20,0)'],
  ['1 | 2 ^ 3 & 5', '3'],
  ['~170', '-171'],
  ['~(DT_UI1)170', '85'],
  ['~0UL', '18446744073709551615'],
  ['0x7FFFFFFFFFFFFFFF & -256', '9223372036854775552'],
  ['1 < 2 == 2 < 3', 'true'],
  ['TRUE || FALSE && FALSE', 'true'],
  ['FALSE ? 1 : TRUE ? 2 : 3', '2'],
  ['TRUE ? 1 : 2.50', '1.00'],
  ['"B" < "a" && "a" != "A" && "a " > "a"', 'true'],
  ['"a" + NULL(DT_WSTR,1)', null],
  ['NULL(DT_BOOL) ? 1 : 2', null],
  ['!NULL(DT_BOOL)', null],
  ['NULL(DT_I4) / 0', null],
  ['REPLACENULL(NULL(DT_I4), 7)', '7'],
  ['(DT_DBTIMESTAMPOFFSET,3) "1999-10-11 20:34:52.123 -3:30" != (DT_DBDATE)"1999-10-12"', 'true'],
  ['(DT_DBTIMESTAMPOFFSET,0) "1999-10-11 20:30:00 -3:30" == (DT_DBDATE)"1999-10-12"', 'true'],
]);

cases('casts', [
  ['(DT_I4) 3.57', '4', 'int32'],
  ['(DT_I4)2.5 + (DT_I4)3.5e0', '6'],
  ['(DT_I4)-2.51', '-3'],
  ['(DT_I8)" 9007199254740993 "', '9007199254740993'],
  ['(DT_STR,1,1252)5', '5', 'text'],
  ['(DT_DECIMAl,2)500', '500.00', 'decimal(29,2)'],
  ['(DT_NUMERIC,7,3)4000', '4000.000'],
  ['(DT_NUMERIC,5,2)-1.239', '-1.23'],
  ['(DT_NUMERIC,5,2)0.29e0', '0.29'],
  ['(DT_CY)"-1.5"', '-1.5000', 'decimal(19,4)'],
  ['(DT_I4)TRUE', '-1'],
  ['(DT_UI1)TRUE', '255'],
  ['(DT_BOOL)"FALSE" || (DT_BOOL)0.0 || !(DT_BOOL)"2"', 'false'],
  ['(DT_WSTR,5)TRUE + (DT_WSTR,9)-0.05 + (DT_WSTR,9)1.5e0', 'True-0.051.5'],
  ['(DT_WSTR,10)(DT_DBDATE)"2031-02-03 04:05:06"', '2031-02-03'],
  ['(DT_WSTR,30)GETDATE()', '2031-07-04 22:30:15.250000000'],
  ['(DT_WSTR,30)(DT_DBTIMESTAMP)"2031-02-03"', '2031-02-03 00:00:00'],
  ['(DT_WSTR,30)(DT_DBTIME2,2)"04:05:06"', '04:05:06.00'],
  ['(DT_WSTR,40)(DT_DBTIMESTAMPOFFSET,1)"2031-02-03T04:05:06.5-03:30"', '2031-02-03 04:05:06.5 -03:30'],
  ['(DT_WSTR,30)(DT_DBTIMESTAMP)(DT_DBTIMESTAMPOFFSET,0)"2031-02-03 00:30:00 +01:00"', '2031-02-02 23:30:00'],
  ['(DT_WSTR,30)(DT_FILETIME)"2031-02-03 04:05:06:789"', '2031-02-03 04:05:06.789000000'],
  ['(DT_WSTR,30)(DT_DBTIMESTAMP)(DT_DBTIME)"04:05:06"', '2031-07-04 04:05:06'],
  ['(DT_WSTR,30)(DT_DATE)5.25', '1900-01-04 06:00:00'],
  ['(DT_R8)(DT_DATE)"1900-01-04 12:00:00"', '5.5'],
  ['(DT_GUID)"{6F9619FF-8B86-D011-B42D-00C04FC964FF}"', '6f9619ff-8b86-d011-b42d-00c04fc964ff', 'uuid'],
  ['(DT_WSTR,38)(DT_GUID)"6f9619ff8b86d011b42d00c04fc964ff"', '{6F9619FF-8B86-D011-B42D-00C04FC964FF}'],
  ['(DT_BYTES,4)258', '\\x02010000', 'bytes'],
  ['(DT_I4)(DT_BYTES,4)-2', '-2'],
  ['(DT_TEXT,1252)(DT_IMAGE)"636166e980"', 'café€', 'text'],
  ['(DT_NTEXT)(DT_BYTES,4)"e900ac20"', 'é€'],
  ['(DT_IMAGE)(DT_TEXT,1252)"é€"', '\\xe980'],
  ['(DT_IMAGE)(DT_NTEXT)"é"', '\\xe900'],
  ['(DT_BYTES,16)(DT_GUID)"01020304-0506-0708-090a-0b0c0d0e0f10"', '\\x0403020106050807090a0b0c0d0e0f10'],
  ['(DT_GUID)(DT_IMAGE)"0403020106050807090a0b0c0d0e0f10"', '01020304-0506-0708-090a-0b0c0d0e0f10', 'uuid'],
  ['(DT_WSTR,4)(DT_IMAGE)"0aff"', '0AFF'],
  ['(DT_TEXT,1252)"é€" + (DT_NTEXT)"字"', 'é€字'],
]);

cases('math functions', [
  ['ABS(-23.5) + ABS(2)', '25.5'],
  ['CEILING(123.74)', '124.00'],
  ['CEILING(-124.27)', '-124.00'],
  ['FLOOR(-9.01)', '-10.00'],
  ['ROUND(137.1574,3)', '137.1570'],
  ['ROUND(137.1575,3)', '137.1580'],
  ['ROUND(-99.5,0)', '-100.0'],
  ['ROUND(1.005e0,2)', '1.01'],
  ['SIGN(-123.45)', '-1', 'int32'],
  ['SQUARE(12)', '144', 'float64'],
  ['SQRT(144) + POWER(2,10) + LOG(1000) + LN(1) + EXP(0)', '1040'],
]);

cases('string functions', [
  ['CODEPOINT("Mountain Bike")', '77'],
  ['CODEPOINT("😀")', '128512'],
  ['FINDSTRING("New York, NY, NY", "NY", 1)', '11'],
  ['FINDSTRING("New York, NY, NY", "NY", 3)', '0'],
  ['FINDSTRING("Anderson", "n", 2)', '8'],
  ['FINDSTRING("😀é!", "!", 1)', '4'],
  ['HEX(400) + HEX(1033)', '190409'],
  ['HEX((DT_I2)-1)', 'FFFF'],
  ['LEFT("Mountain Bike", 8) + RIGHT("Mountain Bike", 4)', 'MountainBike'],
  ['LEN("é😀 ")', '4'],
  ['LEN((DT_BYTES,9)"00ff")', '2'],
  ['UPPER("straße é") + LOWER("İΟΣ")', 'STRAßE Éiοσ'],
  ['"[" + LTRIM("  a ") + RTRIM(" b  ") + TRIM(" \\tc ") + "]"', '[a  b\tc]'],
  ['REPLACE("Mountain Bike", "Mountain", "All Terrain")', 'All Terrain Bike'],
  ['REPLACE("abc", "", "x")', 'abc'],
  ['REPLICATE("ab", 3) + REPLICATE("", 2000000000)', 'ababab'],
  ['REVERSE("a😀é")', 'é😀a'],
  ['SUBSTRING("elephant",4,2)', 'ph'],
  ['SUBSTRING("elephant",4,50)', 'phant'],
  ['SUBSTRING("Redmond",4,0) + SUBSTRING("a",9223372036854775807,1)', ''],
  ['TOKEN("a:little|white dog","| ,.:",4)', 'dog'],
  ['TOKEN("a little white dog"," ",99)', ''],
  ['TOKEN("    a little", " ", 1)', 'a'],
  ['TOKENCOUNT("01/12/2011", "/") * 10 + TOKENCOUNT(",a,,b,", ",")', '32'],
]);

const dated = (text: string) => `(DT_WSTR,40)${text}`;

cases('date functions', [
  [dated('DATEADD("Month", 1, (DT_DBDATE)"2032-01-31")'), '2032-02-29 00:00:00'],
  [dated('DATEADD("yy", -1, (DT_DBDATE)"2032-02-29")'), '2031-02-28 00:00:00'],
  [dated('DATEADD("ms", -1, (DT_DBDATE)"2031-01-01")'), '2030-12-31 23:59:59.999000000'],
  [dated('DATEADD("hh", 25, (DT_DBTIME)"23:30:00")'), '00:30:00'],
  [dated('DATEADD("ww", 1, (DT_DBTIMESTAMPOFFSET,0)"2031-01-01 10:00:00+02:00")'), '2031-01-08 10:00:00 +02:00'],
  ['DATEDIFF("dd", (DT_DBTIMESTAMP)"2003-08-01", (DT_DBTIMESTAMP)"2003-08-08")', '7'],
  ['DATEDIFF("yyyy", "2030-12-31", "2031-01-01")', '1'],
  ['DATEDIFF("week", "2031-01-04", "2031-01-05")', '1'],
  ['DATEDIFF("n", "2031-01-01 10:00:59", "2031-01-01 09:59:00")', '-1'],
  ['DATEPART("dw", "2031-01-05") * 10 + DATEPART("wk", "2031-01-05")', '12'],
  ['DATEPART("Ms", GETUTCDATE())', '250'],
  ['YEAR(GETDATE()) * 10000 + MONTH(GETDATE()) * 100 + DAY(@[System::StartTime])', '20310704'],
]);

describe('faults', () => {
  test.each([
    ['1 / 0', 'division by zero'],
    ['1.5 % 0', 'division by zero'],
    ['1e0 / 0', 'division by zero'],
    ['2147483647 + 1', 'out of range for int32'],
    ['9223372036854775807 * 2', 'out of range for int64'],
    ['ABS(-2147483647 - 1)', 'out of range for int32'],
    ['1e308 * 10', 'out of range for float64'],
    ['(DT_UI1)256', 'out of range for DT_UI1'],
    ['(DT_NUMERIC,3,1)100', 'out of range for decimal(3,1)'],
    ['(DT_R4)1e39', 'out of range for float32'],
    ['(DT_I4)""', 'is not a number'],
    ['(DT_I4)"1,5"', 'is not a number'],
    ['(DT_BOOL)"maybe"', 'is not a boolean'],
    ['(DT_DBDATE)"2031-02-30"', 'is not a valid date'],
    ['(DT_DBDATE)"8/1/2003"', 'two readings'],
    ['(DT_GUID)"x"', 'is not a UUID'],
    ['(DT_STR,5,1252)"字"', 'code page 1252 lacks'],
    ['(DT_GUID)(DT_IMAGE)"0102"', 'is not the 16 bytes'],
    ['(DT_TEXT,65001)(DT_IMAGE)"ff"', 'is not text in utf-8'],
    ['(DT_NTEXT)(DT_IMAGE)"410042"', 'is not text in utf-16le'],
    ['SQRT(-1)', 'has no SQRT'],
    ['LN(0)', 'has no LN'],
    ['ROUND(1.5, -1)', 'use 0 or more'],
    ['SUBSTRING("a", 0, 1)', 'count from 1'],
    ['LEFT("a", -1)', 'negative length'],
    ['LEFT("😀", 1)', 'counts as two'],
    ['RIGHT("😀", 1)', 'counts as two'],
    ['REPLICATE("ab", 2000000000)', '64 MB'],
    ['DATEADD("d", 1, "9999-12-31")', 'years 1 to 9999'],
    ['DATEDIFF("ms", "2000-01-01", "2031-01-01")', 'out of range'],
    ['ISNULL(1 / 0)', 'division by zero'],
    ['(DT_I4)(DT_WSTR,1)"ab"', 'is not a number'],
  ])('%s', (text, reason) => {
    const { values, faults } = evaluate(text);
    expect(values).toEqual([null]);
    expect(faults).toMatchObject([{ row: 0, reason: expect.stringContaining(reason) }]);
    expect(faults[0].truncation).toBeUndefined();
  });

  test.each([
    ['(DT_WSTR,3)"Catalog" + "!"', 'Cat!', 'Catalog'],
    ['(DT_WSTR,2)"a😀"', 'a', 'a😀'],
    ['(DT_STR,3,932)"字字"', '字', '字字'],
    ['(DT_STR,3,65001)"éé"', 'é', 'éé'],
    ['(DT_BYTES,1)"0102"', '\\x01', '0102'],
    ['(DT_DBTIME)GETDATE()', '22:30:15', '2031-07-04 22:30:15.250000000'],
  ])('%s is a truncation', (text, left, value) => {
    expect(evaluate(text)).toMatchObject({ values: [left], faults: [{ row: 0, truncation: true, value }] });
  });
});

test('a column may be written as a package stores it', () => {
  const text = String.raw`#{Package\Load\Source.Outputs[Flat File Source Output].Columns[Unit Price]} * 2`;
  expect(evaluate(text, { 'Unit Price': ['int32', '21'] }).values).toEqual(['42']);
});
