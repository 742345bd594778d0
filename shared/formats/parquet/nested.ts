import type { Cursor } from './cursor.ts';
import type { Out } from './out.ts';
import { annotationOf, type Leaf, type Node } from './schema.ts';
import { type Write, writeText } from './types.ts';

type Emit = () => void;

const BARE_KINDS = /^(bool|int|decimal|number|json)/;
const [QUOTE, COMMA, COLON] = Buffer.from('",:');

/** Writes a list, map or struct of each row as JSON, from the levels of its leaves. */
export function nestedWriter(field: Node, leaves: readonly Leaf[], cursors: readonly Cursor[], out: Out): Emit {
  /** False, and past it, if the node is not there. */
  const presence = ({ first, end, defined }: Node): (() => boolean) => {
    const own = cursors.slice(first, end);
    return () => {
      if (own[0].definition() >= defined) return true;
      for (const cursor of own) cursor.take(undefined, out);
      return false;
    };
  };

  const many = (node: Node, each: Emit, brackets: string): Emit => {
    const [isThere, cursor] = [presence(node), cursors[node.first]];
    return () => {
      out.byte(brackets.charCodeAt(0));
      for (let more = isThere(); more; ) {
        each();
        more = cursor.repetition() === node.repeated;
        if (more) out.byte(COMMA);
      }
      out.byte(brackets.charCodeAt(1));
    };
  };

  const member = (node: Node): Emit => {
    const [isThere, emit] = [presence(node), content(node)];
    if (node.element.repetition_type === 'REPEATED') return many(node, emit, '[]');
    return () => (isThere() ? emit() : out.string('null'));
  };

  /** JSON's keys are strings, whatever the map's are. */
  const entry = ({ children }: Node): Emit => {
    const [key, value = () => out.string('null')] = children.map(member);
    return () => {
      const start = out.at;
      key();
      if (out.bytes[start] !== QUOTE) quoteFrom(start, out);
      out.byte(COLON);
      value();
    };
  };

  const content = (node: Node): Emit => {
    const { element, children } = node;
    if (children.length === 0) {
      const [cursor, write] = [cursors[node.first], inJson(leaves[node.first])];
      return () => {
        if (!cursor.take(write, out)) throw new Error('the parts of a nested column do not agree');
      };
    }
    const [inner] = children;
    const kind = children.length === 1 && inner.element.repetition_type === 'REPEATED' ? annotationOf(element) : '';
    if (kind?.startsWith('MAP') && [1, 2].includes(inner.children.length)) return many(inner, entry(inner), '{}');
    if (kind === 'LIST') return many(inner, isWrapper(inner, node) ? member(inner.children[0]) : content(inner), '[]');
    const keys = children.map((child, index) => `${index === 0 ? '{' : ','}${JSON.stringify(child.element.name)}:`);
    const members = children.map(member);
    return () => {
      for (let index = 0; index < keys.length; index++) {
        out.string(keys[index]);
        members[index]();
      }
      out.string('}');
    };
  };

  const [isThere, emit] = [presence(field), member(field)];
  const own = cursors.slice(field.first, field.end);
  return () => {
    if (own.some((cursor) => cursor.repetition() !== 0)) throw new Error('the parts of a nested column do not agree');
    if (field.repeated > 0 || isThere()) emit();
    else out.string('\\N');
  };
}

/** Older writers repeat a list's element itself, and the format's rules tell that from a group around it. */
function isWrapper({ children, element }: Node, list: Node): boolean {
  return (
    children.length === 1 &&
    children[0].element.repetition_type !== 'REPEATED' &&
    element.name !== 'array' &&
    element.name !== `${list.element.name}_tuple`
  );
}

function quoteFrom(start: number, out: Out): void {
  const text = out.bytes.toString('utf8', start, out.at);
  out.at = start;
  out.string(JSON.stringify(text));
}

/** What JSON has no form for is a string, NaN and the infinities too. */
function inJson({ meaning: { type, write } }: Leaf): Write {
  if (write === writeText) {
    return ({ bytes }, start, end, out) => {
      out.string(out.checkText(bytes, start, end) ? JSON.stringify(bytes.toString('utf8', start, end)) : '""');
    };
  }
  if (BARE_KINDS.test(type?.kind ?? '')) return write;
  const isFloat = type?.kind.startsWith('float');
  return (page, start, end, out) => {
    const from = out.at;
    write(page, start, end, out);
    if (!isFloat || out.bytes[out.at - 1] > 0x39) quoteFrom(from, out);
  };
}
