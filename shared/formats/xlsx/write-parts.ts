// The parts of a workbook around its rows, as in ECMA-376.

const DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = 'http://schemas.openxmlformats.org';
const MAIN = `${SCHEMAS}/spreadsheetml/2006/main`;
const RELATIONS = `${SCHEMAS}/officeDocument/2006/relationships`;

export const SHEET_PATH = 'xl/worksheets/sheet1.xml';
/** The most decimal places that a format can show. */
export const MOST_PLACES = 30;

/** Places in the list of styles. A number with N decimal places has `places + N`. */
export const STYLE = { general: 0, header: 1, text: 2, date: 3, time: 4, timestamp: 6, places: 8 } as const;

/** The formats from `STYLE.date` on. After each with a time comes its twin with milliseconds. */
const FORMATS = [
  'yyyy\\-mm\\-dd',
  ...['hh:mm:ss', 'yyyy\\-mm\\-dd\\ hh:mm:ss'].flatMap((format) => [format, `${format}.000`]),
  ...Array.from({ length: MOST_PLACES + 1 }, (_, places) => (0).toFixed(places)),
];
const FIRST_OWN_FORMAT = 164;
const TEXT_FORMAT = 49;

const ENTITIES: Readonly<Record<string, string>> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
/** What XML cannot hold is written `_xHHHH_`, and so is an underscore that could be taken to start such an escape. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it is to find
const UNSAFE = /[&<>"\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=[xX][\dA-Fa-f]{1,4}[_\x00-\x1f\ufffe\uffff])/g;

export function escaped(text: string): string {
  return text.replace(UNSAFE, (character) => {
    // XML has a way to keep a CR, which more readers know.
    if (character === '\r') return '&#13;';
    return ENTITIES[character] ?? `_x${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`;
  });
}

/** All files of the archive but the sheet. */
export function fixedParts(sheet: string): [path: string, xml: string][] {
  const override = (path: string, kind: string): string =>
    `<Override PartName="/${path}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${kind}+xml"/>`;
  const types = [
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>',
    '<Default Extension="xml" ContentType="application/xml"/>',
    override('xl/workbook.xml', 'sheet.main'),
    override('xl/styles.xml', 'styles'),
    override('xl/sharedStrings.xml', 'sharedStrings'),
    override(SHEET_PATH, 'worksheet'),
  ];
  const sheets = `<sheets><sheet name="${escaped(sheet)}" sheetId="1" r:id="rId1"/></sheets>`;
  return Object.entries({
    '[Content_Types].xml': `<Types xmlns="${SCHEMAS}/package/2006/content-types">${types.join('')}</Types>`,
    '_rels/.rels': relationships({ officeDocument: 'xl/workbook.xml' }),
    'xl/workbook.xml': `<workbook xmlns="${MAIN}" xmlns:r="${RELATIONS}"><bookViews><workbookView/></bookViews>${sheets}</workbook>`,
    'xl/_rels/workbook.xml.rels': relationships({
      worksheet: 'worksheets/sheet1.xml',
      styles: 'styles.xml',
      sharedStrings: 'sharedStrings.xml',
    }),
    'xl/styles.xml': styles(),
    // Some readers take an empty inline string for no value.
    'xl/sharedStrings.xml': `<sst xmlns="${MAIN}"><si><t></t></si></sst>`,
  }).map(([path, xml]) => [path, DECLARATION + xml]);
}

/** What comes before the rows. A header stays in view. */
export function sheetStart(widths: readonly number[], header: boolean): string {
  const pane = header ? '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>' : '';
  const view = `<sheetViews><sheetView workbookViewId="0">${pane}</sheetView></sheetViews>`;
  const each = widths.map((width, at) => `<col min="${at + 1}" max="${at + 1}" width="${width}" customWidth="1"/>`);
  const columns = each.length > 0 ? `<cols>${each.join('')}</cols>` : '';
  return `${DECLARATION}<worksheet xmlns="${MAIN}">${view}${columns}<sheetData>`;
}

export const SHEET_END = '</sheetData></worksheet>';

function relationships(targets: Readonly<Record<string, string>>): string {
  const each = Object.entries(targets).map(
    ([kind, target], index) => `<Relationship Id="rId${index + 1}" Type="${RELATIONS}/${kind}" Target="${target}"/>`,
  );
  return `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${each.join('')}</Relationships>`;
}

function styles(): string {
  const list = (name: string, items: readonly string[]): string =>
    `<${name} count="${items.length}">${items.join('')}</${name}>`;
  const style = (format: number, font = 0): string =>
    `<xf numFmtId="${format}" fontId="${font}" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/>`;
  const formats = FORMATS.map((code, index) => `<numFmt numFmtId="${FIRST_OWN_FORMAT + index}" formatCode="${code}"/>`);
  const fonts = ['', '<b/>'].map((weight) => `<font>${weight}<sz val="11"/><name val="Calibri"/></font>`);
  const fills = ['none', 'gray125'].map((pattern) => `<fill><patternFill patternType="${pattern}"/></fill>`);
  const own = FORMATS.map((_, index) => style(FIRST_OWN_FORMAT + index));
  const lists = [
    list('numFmts', formats),
    list('fonts', fonts),
    list('fills', fills),
    list('borders', ['<border><left/><right/><top/><bottom/><diagonal/></border>']),
    list('cellStyleXfs', ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>']),
    // With the format for text, a value stays text even once someone has edited its cell.
    list('cellXfs', [style(0), style(TEXT_FORMAT, 1), style(TEXT_FORMAT), ...own]),
    list('cellStyles', ['<cellStyle name="Normal" xfId="0" builtinId="0"/>']),
  ];
  return `<styleSheet xmlns="${MAIN}">${lists.join('')}</styleSheet>`;
}
