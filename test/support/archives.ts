import { crc32, deflateRawSync } from 'node:zlib';

export interface Stated {
  content: string | Uint8Array;
  /** These say other things than are true of the content. */
  method?: number;
  flags?: number;
  crc?: number;
  size?: number;
  packed?: Uint8Array;
  offset?: number;
}

type Members = Record<string, string | Uint8Array | Stated>;

/** A zip archive, made by hand so that it can be wrong. */
export function zip(members: Members | [string, Members[string]][]) {
  const entries = Array.isArray(members) ? members : Object.entries(members);
  const body: Uint8Array[] = [];
  const directory: Uint8Array[] = [];
  let at = 0;
  for (const [text, given] of entries) {
    const member: Stated = typeof given === 'string' || given instanceof Uint8Array ? { content: given } : given;
    const [name, content] = [Buffer.from(text), Buffer.from(member.content)];
    const { method = 8, flags = 0, crc = crc32(content), size = content.length, offset = at } = member;
    const packed = member.packed ?? (method === 0 ? content : deflateRawSync(content));
    const common = fields(
      [2, 20],
      [2, flags | 0x800],
      [2, method],
      [4, 0],
      [4, crc],
      [4, packed.length],
      [4, size],
      [2, name.length],
      [2, 0],
    );
    body.push(fields([4, 0x04034b50]), common, name, packed);
    directory.push(fields([4, 0x02014b50], [2, 20]), common, fields([6, 0], [4, 0], [4, offset]), name);
    at += 30 + name.length + packed.length;
  }
  const list = Buffer.concat(directory);
  const end = fields(
    [4, 0x06054b50],
    [4, 0],
    [2, entries.length],
    [2, entries.length],
    [4, list.length],
    [4, at],
    [2, 0],
  );
  return Buffer.concat([...body, list, end]);
}

function fields(...all: [bytes: number, value: number][]) {
  return Buffer.concat(
    all.map(([bytes, value]) => {
      const field = Buffer.alloc(bytes);
      field.writeUIntLE(value, 0, bytes);
      return field;
    }),
  );
}

export const escapeXml = (text: string) =>
  text
    .replace(/_(?=x[0-9a-f]{4}_)|[^ -\uffff]/gi, (sign) => `_x${sign.charCodeAt(0).toString(16).padStart(4, '0')}_`)
    .replace(/[<>&"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** Text that starts with `<c` is a cell's XML. */
type Value = string | number | boolean | null;

function cell(value: Value) {
  if (typeof value === 'number') return `<c><v>${value}</v></c>`;
  if (typeof value === 'boolean') return `<c t="b"><v>${Number(value)}</v></c>`;
  if (value === null) return '<c/>';
  return value.startsWith('<c') ? value : `<c t="inlineStr"><is><t>${escapeXml(value)}</t></is></c>`;
}

export const sheetData = (rows: Value[][]) =>
  `<sheetData>${rows.map((row) => `<row>${row.map(cell).join('')}</row>`).join('')}</sheetData>`;

export interface Book {
  /** The content of each `si`. */
  strings?: string[];
  /** Of the styles from 1 on: a built-in format's number, or a code. */
  formats?: (number | string)[];
  hidden?: string[];
  /** XML before the list of sheets. */
  settings?: string;
}

/** The parts of a workbook. A sheet is its rows, or the XML inside its root. */
export function workbookParts(sheets: Record<string, Value[][] | string>, book: Book = {}) {
  const { strings = [], formats = [], hidden = [], settings = '' } = book;
  const all = Object.entries(sheets);
  const type = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
  const relations = (...targets: string[][]) =>
    `<Relationships>${targets.map(([kind, path], id) => `<Relationship Id="r${id}" Type="${type}/${kind}" Target="${path}"/>`).join('')}</Relationships>`;
  const listed = all.map(
    ([name], id) => `<sheet name="${escapeXml(name)}" r:id="r${id}"${hidden.includes(name) ? ' state="hidden"' : ''}/>`,
  );
  const codes = formats.map((code, id) =>
    typeof code === 'string' ? `<numFmt numFmtId="${200 + id}" formatCode="${escapeXml(code)}"/>` : '',
  );
  const styles = formats.map((code, id) => `<xf numFmtId="${typeof code === 'string' ? 200 + id : code}"/>`);
  const parts: Record<string, string> = {
    '[Content_Types].xml': '<Types/>',
    '_rels/.rels': relations(['officeDocument', 'xl/workbook.xml']),
    'xl/workbook.xml': `<workbook xmlns:r="${type}">${settings}<sheets>${listed.join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': relations(
      ...all.map((_, id) => ['worksheet', `sheet${id}.xml`]),
      ['sharedStrings', '/xl/strings.xml'],
      ['styles', 'styles.xml'],
    ),
    'xl/strings.xml': `<sst>${strings.map((item) => `<si>${item}</si>`).join('')}</sst>`,
    'xl/styles.xml': `<styleSheet><numFmts>${codes.join('')}</numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/>${styles.join('')}</cellXfs></styleSheet>`,
  };
  for (const [id, [, rows]] of all.entries())
    parts[`xl/sheet${id}.xml`] = `<worksheet>${typeof rows === 'string' ? rows : sheetData(rows)}</worksheet>`;
  return parts;
}

export const workbook = (...given: Parameters<typeof workbookParts>) => zip(workbookParts(...given));
