import { posix } from 'node:path';
import { SaxesParser } from 'saxes';
import { DataError, MillraceError, messageOf } from '../../errors.ts';
import { gather, unpack } from '../../storage/member.ts';
import { isMarkup, MARKUP, misnamed } from '../../storage/signature.ts';
import type { Bytes } from '../../storage/storage.ts';
import { checkMembers, membersOf } from '../../storage/zip.ts';

/** Excel allows 32,767 characters in a cell. */
export const MOST_TEXT = 8 << 20;
const MOST_DEPTH = 64;
/** A workbook up to this size is fetched once, and not part by part. */
const SMALL_BYTES = 1 << 20;
/** The most XML of a part that describes the workbook, and so is kept. */
const MOST_DESCRIPTION_BYTES = 128 << 20;
const STEP_BYTES = 1 << 16;

export type Attributes = Readonly<Record<string, string | undefined>>;

/** Elements come by their local names, which Transitional and Strict workbooks share. */
export interface Visitor {
  open(name: string, attributes: Attributes, parent: string | undefined): void;
  text?(text: string): void;
  close?(name: string): void;
}

export function damaged(why: string): DataError {
  return new DataError({ reason: `is a damaged workbook (${why}); open it in Excel and save it again` });
}

export function tooLong(): DataError {
  return new DataError({ reason: `has a cell of more than ${MOST_TEXT >> 20} million characters, which is the most` });
}

export function isOn(attribute: string | undefined): boolean {
  return attribute === '1' || attribute === 'true';
}

function notZip(head: Uint8Array): string {
  if (head.length === 0) return 'is empty, and so no workbook';
  if (isMarkup(head)) return MARKUP;
  if (head[0] === 0x1f && head[1] === 0x8b) return 'is compressed with gzip, which a workbook cannot be; unpack it';
  return misnamed(head) ?? 'is not an Excel workbook; if it is delimited text, set `format` (--format) to csv';
}

export type Parts = Awaited<ReturnType<typeof openParts>>;

/** The XML files that a workbook is a zip archive of. */
export async function openParts(file: Bytes, packed: number) {
  const whole = file.size <= SMALL_BYTES ? await gather(file.read(0, file.size)) : undefined;
  async function* read(start: number, end: number): AsyncIterable<Uint8Array> {
    yield* whole ? [whole.subarray(start, end)] : file.read(start, end);
  }
  const listed = await membersOf({ size: file.size, read }, notZip);
  const members = new Map(listed.map((member) => [keyOf(member.name), member]));

  function has(path: string): boolean {
    return members.has(keyOf(path));
  }

  /** Refuses parts that expand too far. */
  function check(paths: readonly string[]): void {
    const wanted = paths.flatMap((path) => members.get(keyOf(path)) ?? []);
    checkMembers(wanted, packed);
  }

  /** The parts that one refers to, by id. The empty path stands for the workbook's file. */
  async function relations(path: string): Promise<Map<string, { type: string; path: string }>> {
    const { dir, base } = posix.parse(path);
    const list = posix.join(dir, '_rels', `${base}.rels`);
    const found = new Map<string, { type: string; path: string }>();
    if (!has(list)) return found;
    await describe(list, (name, { Id = '', Type = '', Target = '' }) => {
      if (name === 'Relationship')
        found.set(Id, { type: posix.basename(Type), path: posix.resolve('/', dir, Target.replaceAll('\\', '/')) });
    });
    return found;
  }

  /** Visits all elements of a part that tells of the workbook. */
  async function describe(path: string, open: Visitor['open']): Promise<void> {
    if ((members.get(keyOf(path))?.size ?? 0) > MOST_DESCRIPTION_BYTES)
      throw damaged(`${path} is over ${MOST_DESCRIPTION_BYTES >> 20} MB`);
    for await (const _ of visit(path, { open }));
  }

  /** Parses a part, and pauses after each bit of it. */
  async function* visit(path: string, visitor: Visitor): AsyncIterable<void> {
    const member = members.get(keyOf(path));
    if (!member) throw damaged(`it lacks ${path}`);
    check([path]);
    const parser = new SaxesParser({ position: false });
    const open: string[] = [];
    /** The parser holds all since the last tag. */
    let held = 0;
    parser.on('doctype', () => parser.fail('it has a DOCTYPE'));
    parser.on('opentag', ({ name, attributes }) => {
      const local = name.slice(name.indexOf(':') + 1);
      held = 0;
      visitor.open(local, attributes as Attributes, open.at(-1));
      if (open.push(local) > MOST_DEPTH) parser.fail('it is nested too deeply');
    });
    parser.on('closetag', () => {
      const name = open.pop() ?? '';
      visitor.close?.(name);
    });
    parser.on('text', (text) => visitor.text?.(text));
    parser.on('cdata', (text) => visitor.text?.(text));
    const decoder = new TextDecoder('utf-8', { fatal: true });
    const parse = (bytes?: Uint8Array): void => {
      try {
        parser.write(decoder.decode(bytes, { stream: bytes !== undefined }));
        if (!bytes) parser.close();
      } catch (error) {
        throw error instanceof MillraceError ? error : damaged(`${member.name}: ${messageOf(error).slice(0, 200)}`);
      }
    };
    for await (const chunk of unpack(read(member.start, member.end), member)) {
      for (let at = 0; at < chunk.length; at += STEP_BYTES) {
        const step = chunk.subarray(at, at + STEP_BYTES);
        held += step.length;
        parse(step);
        if (held > 4 * MOST_TEXT) throw tooLong();
        yield;
      }
    }
    parse();
  }

  return { has, check, relations, describe, visit };
}

function keyOf(path: string): string {
  return path.replace(/^\//, '').toLowerCase();
}
