import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, type Summary } from '../../shared/index.ts';
import { importPackages } from '../../shared/ssis/import.ts';
import { queryDuckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/files.ts';

// Packages of one source and one destination.

type Attributes = Record<string, string | number | undefined>;
type Properties = Record<string, string | number | boolean>;

const escaped = (text: unknown) => String(text).replace(/[&<>"\r\n\t]/g, (char) => `&#${char.charCodeAt(0)};`);
const coded = (text: string) => text.replace(/\W/g, (char) => `_x${char.charCodeAt(0).toString(16).padStart(4, '0')}_`);

function tag(name: string, attributes: Attributes = {}, ...children: string[]) {
  const prefix = name.startsWith('DTS:') ? 'DTS:' : '';
  const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
  return `<${name}${given.map(([key, value]) => ` ${prefix}${key}="${escaped(value)}"`).join('')}>${children.join('')}</${name}>`;
}

/** A type such as `wstr 10` or `numeric 5 2`. */
function typed(type: string): Attributes {
  const [dataType, size, scale] = type.split(' ');
  return dataType === 'numeric' ? { dataType, precision: size, scale } : { dataType, length: size };
}

const expressions = (all: Record<string, string>) =>
  Object.entries(all).map(([Name, text]) => tag('DTS:PropertyExpression', { Name }, escaped(text)));

export function manager(name: string, kind: string, details: Attributes, computed = {}, ...children: string[]) {
  return tag(
    'DTS:ConnectionManager',
    { ObjectName: name, CreationName: kind, DTSID: `{${name}}` },
    ...expressions(computed),
    tag('DTS:ObjectData', {}, tag('DTS:ConnectionManager', details, ...children)),
  );
}

export const sqlServer = (name: string) =>
  manager(name, 'OLEDB', {
    ConnectionString: 'Data Source=srv;Initial Catalog=Shop;Provider=MSOLEDBSQL.1;User ID=loader;Password=hunter2;',
  });

export const workbook = (name: string, header = 'YES', file = 'book.xlsx') =>
  manager(name, 'EXCEL', {
    ConnectionString: `Provider=Microsoft.ACE.OLEDB.12.0;Data Source=C:\\${file};Extended Properties="Excel 12.0 XML;HDR=${header}";`,
  });

/** Each column has its delimiter or its width. */
export function flatFile(name: string, columns: Record<string, string | number>, more: Attributes = {}, computed = {}) {
  const { kind = 'FLATFILE', TextQualifier = '<none>', ...rest } = more;
  const list = Object.entries(columns).map(([ObjectName, end]) =>
    tag('DTS:FlatFileColumn', {
      ObjectName,
      TextQualified: 'True',
      ...(typeof end === 'number' ? { ColumnWidth: end } : { ColumnType: 'Delimited', ColumnDelimiter: coded(end) }),
    }),
  );
  const details = { ConnectionString: 'C:\\in\\a.txt', CodePage: 1252, TextQualifier: coded(String(TextQualifier)) };
  return manager(name, String(kind), { ...details, ...rest }, computed, tag('DTS:FlatFileColumns', {}, ...list));
}

function component(name: string, kind: string, connection: string, properties: Properties, body: string) {
  const list = Object.entries(properties).map(([key, value]) => tag('property', { name: key }, escaped(value)));
  return tag(
    'component',
    { refId: name, name, componentClassID: `Microsoft.${kind}` },
    tag('properties', {}, ...list),
    tag('connections', {}, tag('connection', { connectionManagerID: `Package.ConnectionManagers[${connection}]` })),
    body,
  );
}

/** A column's type, or with it: its name and type outside, whether the output lacks it, and its dispositions. */
type Given = string | { type: string; outer?: string; was?: string; unused?: true; error?: string; cut?: string };

export function source(
  kind: string,
  connection: string,
  properties: Properties,
  columns: Record<string, Given>,
  output = 'Output',
) {
  const all = Object.entries(columns).map(([name, given]) => ({
    name,
    ...(typeof given === 'string' ? { type: given } : given),
  }));
  const own = all
    .filter(({ unused }) => !unused)
    .map(({ name, type, error = 'FailComponent', cut = 'FailComponent' }) =>
      tag('outputColumn', {
        ...typed(type),
        name,
        refId: name,
        lineageId: name,
        externalMetadataColumnId: `x${name}`,
        errorRowDisposition: error,
        truncationRowDisposition: cut,
      }),
    );
  const externals = all.map(({ name, type, outer = name, was = type }) =>
    tag('externalMetadataColumn', { ...typed(was), name: outer, refId: `x${name}` }),
  );
  const body = [tag('outputColumns', {}, ...own), tag('externalMetadataColumns', {}, ...externals)];
  const outputs = tag('outputs', {}, tag('output', { refId: 'out', name: output }, ...body));
  return component('Read', kind, connection, properties, outputs);
}

/** Each of its columns has the source's column that goes to it, if one does, and its type. */
export function destination(
  kind: string,
  connection: string,
  properties: Properties,
  columns: Record<string, readonly [from: string | undefined, type: string]>,
  errorRowDisposition = 'FailComponent',
) {
  const all = Object.entries(columns);
  const own = all.flatMap(([name, [lineageId]]) =>
    lineageId ? tag('inputColumn', { lineageId, externalMetadataColumnId: `y${name}` }) : [],
  );
  const externals = all.map(([name, [, type]]) =>
    tag('externalMetadataColumn', { ...typed(type), name, refId: `y${name}` }),
  );
  const body = [tag('inputColumns', {}, ...own), tag('externalMetadataColumns', {}, ...externals)];
  const inputs = tag('inputs', {}, tag('input', { refId: 'in', name: 'Input', errorRowDisposition }, ...body));
  return component('Write', kind, connection, properties, inputs);
}

/** A fast load of these columns, under their own names, into the table `t` of the manager `DW`. */
export function intoTable(columns: Record<string, Given>, properties: Properties = {}) {
  const used = Object.entries(columns).filter(([, given]) => typeof given === 'string' || !given.unused);
  const mapped = used.map(([name, given]) => [name, [name, typeof given === 'string' ? given : given.type]]);
  const options = { AccessMode: 3, OpenRowset: '[t]', ...properties };
  return destination('OLEDBDestination', 'DW', options, Object.fromEntries(mapped));
}

export interface Parts {
  readonly managers?: readonly string[];
  readonly components: readonly [source: string, destination: string];
  /** Each has the GUID `{NAME}`. */
  readonly variables?: Record<string, string | number>;
  readonly computed?: Record<string, string>;
  readonly files?: Record<string, string | Uint8Array>;
}

function packageOf({ managers = [], components, variables = {}, computed = {} }: Parts) {
  const declared = Object.entries(variables).map(([ObjectName, value]) =>
    tag(
      'DTS:Variable',
      { ObjectName, Namespace: 'User', DTSID: `{${ObjectName}}` },
      tag('DTS:VariableValue', { DataType: typeof value === 'number' ? 3 : 8 }, escaped(value)),
    ),
  );
  const paths = tag('paths', {}, tag('path', { startId: 'out', endId: 'in' }));
  const flow = tag(
    'DTS:Executable',
    { refId: 'Package\\Flow', ObjectName: 'Flow', ExecutableType: 'Microsoft.Pipeline' },
    ...expressions(computed),
    tag('DTS:ObjectData', {}, tag('pipeline', {}, tag('components', {}, ...components), paths)),
  );
  return tag(
    'DTS:Executable',
    { refId: 'Package', ObjectName: 'Ends', ExecutableType: 'Microsoft.Package', LocaleID: 1033 },
    tag('DTS:Property', { Name: 'PackageFormatVersion' }, '8'),
    tag('DTS:ConnectionManagers', {}, sqlServer('DW'), ...managers),
    tag('DTS:Variables', {}, ...declared),
    tag('DTS:Executables', {}, flow),
  );
}

/** Throws the first failure of a run. */
export function succeeded({ failures }: Summary) {
  if (failures.length > 0) throw new Error(JSON.stringify(failures[0]));
}

/** Imports a package beside its files. `DW` is a DuckDB file there. */
export async function imported(parts: Parts) {
  const folder = tempFolder({ 'ends.dtsx': packageOf(parts), ...parts.files });
  const { byPackage, failures } = await importPackages(join(folder, 'ends.dtsx'), folder);
  if (failures.length > 0) throw new Error(failures[0].message);
  const [summary] = byPackage;
  const DW = join(folder, 'dw.duckdb');
  const rows = async (sql = 'SELECT CAST(COLUMNS(*) AS VARCHAR) FROM t') =>
    (await queryDuckdb(DW, sql)).map((row) => Object.values(row));
  return {
    ...summary,
    folder,
    DW,
    yaml: readFileSync(summary.pipeline, 'utf8'),
    read: (name: string) => readFileSync(join(folder, name)),
    run: (params = {}, env = {}) => run(summary.pipeline, { params, env: { DW, ...env } }).then(succeeded),
    rows,
  };
}
