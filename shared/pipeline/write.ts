import { Document, isMap, isScalar, isSeq, type Node, type Pair, Scalar, YAMLMap, YAMLSeq } from 'yaml';
import { printable } from '../text.ts';

/** A value with a remark, which is written after it if it is on one line, and otherwise above it. */
export class Remarked {
  readonly value: unknown;
  readonly remark: string;

  constructor(value: unknown, remark: string) {
    this.value = value;
    this.remark = remark;
  }
}

/** The longest list or map that is written on one line. */
const ONE_LINE = 100;

/** Text that is to stay as it is, though it may look like a placeholder. */
export function literal(text: string): string {
  return text.replaceAll('${', () => '$${');
}

/** A pipeline file as a person would write it. Keys whose value is undefined are left out. */
export function pipelineText(pipeline: Map<string, unknown> | object, heading: readonly string[] = []): string {
  const document = new Document();
  document.contents = nodeOf(pipeline, 0);
  document.commentBefore = commentOf(heading) || null;
  return document.toString({ lineWidth: 0, flowCollectionPadding: true });
}

function commentOf(lines: readonly string[]): string {
  return lines.map((line) => ` ${printable(line)}`).join('\n');
}

function nodeOf(value: unknown, depth: number): Node {
  if (value instanceof Remarked) {
    const node = nodeOf(value.value, depth);
    node[isInline(node) ? 'comment' : 'commentBefore'] = commentOf(value.remark.split('\n'));
    return node;
  }
  if (typeof value !== 'object' || value === null) return new Scalar(value);
  const node = Array.isArray(value) ? new YAMLSeq() : new YAMLMap();
  if (isSeq(node))
    node.items = (value as unknown[]).map((item) => Object.assign(nodeOf(item, depth + 1), { flow: false }));
  else
    for (const [key, item] of value instanceof Map ? value : Object.entries(value))
      if (item !== undefined) node.items.push(new Document().createPair(String(key), nodeOf(item, depth + 1)));
  const values = node.items.map((item) => (isMap(node) ? (item as Pair).value : item) as Node);
  const plain = values.every((each) => isScalar(each) && !each.comment && !/[\n${}]/.test(String(each.value)));
  node.flow = plain && depth > (isSeq(node) ? 0 : 1) && JSON.stringify(node).length <= ONE_LINE;
  return node;
}

function isInline(node: Node): boolean {
  return isScalar(node) ? !String(node.value).includes('\n') : 'flow' in node && node.flow === true;
}
