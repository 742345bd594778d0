import { BufferBuilder } from '../buffer/builder.ts';
import type { Field, RowBuffer } from '../buffer/column.ts';
import { printAll } from '../buffer/text/print.ts';
import { nameKey, typeName } from '../buffer/types.ts';
import { Pass } from '../engine/pass.ts';
import { ConfigError } from '../errors.ts';
import { hasParts } from '../job/schedule.ts';
import { isGraph } from '../pipeline/flows.ts';
import type { Pipeline } from '../pipeline/model.ts';
import { Context } from '../run/context.ts';
import { flowOf } from '../run/flow.ts';
import type { Plan } from '../run/model.ts';
import { plan } from '../run/plan.ts';
import { describeFailures, fileNotices } from '../run/summarise.ts';
import { inputsOf, textBytes } from '../sources/files/list.ts';
import { sampleSizes } from '../sources/files/scan.ts';
import type { Preview } from '../summary/summary.ts';
import { bufferPlan } from './buffer-plan.ts';
import { previewed } from './chosen-flow.ts';
import { workedOut } from './layout.ts';

/** Plans a run and reads its first rows. It writes nothing. */
export async function previewPipeline(pipeline: Pipeline, wanted = 10, task?: string): Promise<Preview> {
  const { flow, notices } = previewed(pipeline, task);
  const preview = await previewFlow(flow, wanted);
  return { ...preview, notices: [...notices, ...preview.notices] };
}

async function previewFlow(pipeline: Pipeline, wanted: number): Promise<Preview> {
  if (hasParts(pipeline)) throw new ConfigError('preview shows one table at a time. Name it with --from-table.');
  const context = new Context({ ...pipeline, reload: true, itemBytes: undefined }, { lookOnly: true });
  try {
    if (isGraph(pipeline)) return await previewGraph(context, wanted);
    const planned = await plan(context);
    const fields = planned.shape.schema.columns.map(({ field }) => field);
    const failures = new Map(planned.failures.map(({ file, fault }) => [file, fault]));
    const first = new BufferBuilder(fields);
    const files = [...planned.files.keys()].filter((file) => !failures.has(file));
    const flow = await flowOf(context, planned, []);
    const table =
      planned.read &&
      new (await import('../sources/table/reader.ts')).TableReader(
        context,
        planned.read,
        { id: 0, position: 0, files, staged: false },
        flow,
        new Set(),
      );
    const text = new Pass(flow, { ...context, sizes: sampleSizes(context) });
    const pass = table ?? text;
    for await (const batch of table?.batches() ?? text.read(inputsOf(planned.files, { files }, pipeline.source))) {
      if (batch) first.append(batch as RowBuffer, 0, batch.rows);
      if (first.rows >= Math.max(1, wanted)) break;
    }
    for (const [file, { fault }] of pass.files) if (fault) failures.set(file, fault);
    const reports = [...text.files.keys()].map((file) => ({ file, notices: text.noticesOf(file) }));
    const guessed = !planned.evidence.settled && planned.shape.columns.some(({ from }) => from === 'inferred');
    const bytes = planned.read?.bytes ?? textBytes(planned.files);
    return {
      files: planned.files.length,
      bytes: planned.read?.bytes ?? planned.files.reduce((sum, { size }) => sum + size, 0),
      layout: workedOut(text).agreed,
      columns: planned.shape.columns,
      rows: printed(first, fields, wanted),
      buffer: bufferPlan(context, first, bounded(planned), context.workersFor(bytes), table ? undefined : text.bytes),
      failures: describeFailures(
        planned,
        [...failures].map(([file, fault]) => ({ file, fault })),
      ),
      notices: [
        ...planned.notices,
        ...planned.shape.notices,
        ...fileNotices(planned, reports),
        ...(guessed ? ['inferred types come from the first rows; a load widens them if later rows need it'] : []),
      ],
    };
  } finally {
    await context.close();
  }
}

/** The rows of a flow's first target, as its steps give them. All input is read, as a sort or a sum needs it. */
async function previewGraph(context: Context, wanted: number): Promise<Preview> {
  const { lookAtGraph } = await import('../run/graph/run.ts');
  return lookAtGraph(context, async (group, sink) => {
    const stream = group.ready.get(sink)?.stream;
    const fields = stream?.fields ?? [];
    const first = new BufferBuilder(fields);
    for await (const buffer of stream?.buffers() ?? []) {
      first.append(buffer, 0, buffer.rows);
      if (first.rows >= wanted) break;
    }
    return {
      files: group.files.length,
      bytes: group.files.reduce((sum, { size }) => sum + size, 0),
      columns: fields.map(({ name, type }) => ({ name, type: typeName(type), from: 'source' })),
      rows: printed(first, fields, wanted),
      buffer: bufferPlan(context, first, fields, context.pool.size),
      failures: describeFailures(
        group,
        [...group.faults].map(([file, fault]) => ({ file, fault })),
      ),
      notices: [...group.notices, `these are the rows at the end of ${sink.branch.name}`],
    };
  });
}

/** The fields, with the lengths that the source's catalogue has where the target sets none. */
function bounded({ shape, read }: Plan): Field[] {
  return shape.schema.columns.map(({ field, ...column }) => {
    const key = 'key' in column && (shape.input ? column.passes : column.key);
    const source = read?.columns.find((each) => nameKey(each.field.name) === key);
    return { ...field, maxLength: field.maxLength ?? source?.field.maxLength };
  });
}

function printed(buffer: RowBuffer, fields: readonly Field[], most: number): Preview['rows'] {
  const shown = Math.min(most, buffer.rows);
  const values = fields.map(({ type }, index) => printAll(buffer.columns[index], type, shown));
  return Array.from({ length: shown }, (_, row) => values.map((column) => column[row]));
}
