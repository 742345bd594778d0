import { type FlowEdge, type FlowGraph, type FlowNode, lastPart } from '../summary/diagram.ts';
import type { Summary } from '../summary/summary.ts';
import { count, printable } from '../text.ts';
import { type Html, html } from './html.ts';

interface Point {
  readonly x: number;
  readonly y: number;
}

const NODE_HEIGHT = 44;
/** A generous mean width of a character, in pixels. */
const CHARACTER = 7.4;
const LONGEST_NAME = 24;
const MOST_TABLES = 8;
/** The width that a graph has on a wide screen, and how far it may shrink before it scrolls. */
const WIDE = 1160;
const LEAST_SCALE = 0.7;

/** The summary's own flow, or one that stands for its tasks or tables. */
export function flowOf({ flow, tasks, tables }: Summary): FlowGraph | undefined {
  if (tasks) {
    const nodes = tasks.map(({ name, kind, state, rows }): FlowNode => {
      const detail = rows && state === 'done' ? `${count(rows.written)} written` : `${kind}, ${state}`;
      return { kind: state === 'failed' ? 'failed' : kind === 'flow' ? 'source' : 'step', name, detail };
    });
    return { nodes, edges: tasks.slice(1).map((_, from) => ({ from, to: from + 1 })) };
  }
  if (!tables) return flow;
  const ranked = tables.toSorted((a, b) => b.rows.written - a.rows.written);
  const ends = ranked.slice(0, MOST_TABLES).map(({ target, state, rows }): [FlowNode, number] => {
    return [{ kind: state === 'failed' ? 'failed' : 'target', name: lastPart(target), detail: state }, rows.written];
  });
  const rest = ranked.slice(MOST_TABLES);
  const others = rest.reduce((sum, { rows }) => sum + rows.written, 0);
  if (rest.length > 0) ends.push([{ kind: 'target', name: `${count(rest.length)} more`, detail: 'tables' }, others]);
  return {
    nodes: [
      { kind: 'source', name: 'source', detail: `tables: ${count(tables.length)}` },
      ...ends.map(([node]) => node),
    ],
    edges: ends.map(([, rows], index) => ({ from: 0, to: index + 1, rows })),
  };
}

/** Drawn from left to right where that fits, and otherwise downwards. */
export async function drawFlow(flow: FlowGraph): Promise<Html> {
  const [across, down] = [await draw(flow, 'LR'), await draw(flow, 'TB')];
  const svg = ({ width, height, shapes }: typeof across, kind: string): Html =>
    html`<svg class="${kind}" role="img" aria-label="The flow" viewBox="0 0 ${width} ${height}" style="width:clamp(${width * LEAST_SCALE}px,100%,${width}px)">${shapes}</svg>`;
  const fits = across.width * LEAST_SCALE <= WIDE;
  return html`<div class="scroll">${fits ? [svg(across, 'across'), svg(down, 'down')] : svg(down, 'always')}</div>`;
}

async function draw(
  { nodes, edges }: FlowGraph,
  rankdir: 'LR' | 'TB',
): Promise<{ width: number; height: number; shapes: Html[] }> {
  const { graphlib, layout } = await import('@dagrejs/dagre');
  const graph = new graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir, nodesep: 16, edgesep: 14, ranksep: 36, marginx: 4, marginy: 4 });
  for (const [index, { name, detail }] of nodes.entries()) {
    const width = 20 + CHARACTER * Math.max(8, short(name).length, 0.85 * short(detail).length);
    graph.setNode(String(index), { width, height: NODE_HEIGHT });
  }
  for (const [index, edge] of edges.entries()) {
    const label = { width: CHARACTER * labelOf(edge).length, height: 16, labelpos: 'c' };
    graph.setEdge(String(edge.from), String(edge.to), label, String(index));
  }
  layout(graph);
  const lines = edges.map((edge, index) => {
    const { points, x, y } = graph.edge(String(edge.from), String(edge.to), String(index));
    const label = labelOf(edge);
    return html`<g class="edge">${arrow(points)}${label && html`<text x="${x}" y="${y + 4}">${label}</text>`}</g>`;
  });
  const boxes = nodes.map(({ kind, name, detail }, index) => {
    const { x, y, width } = graph.node(String(index));
    return html`<g class="${kind}" transform="translate(${x} ${y})"><title>${printable(name)}</title>
<rect x="${-width / 2}" y="${-NODE_HEIGHT / 2}" width="${width}" height="${NODE_HEIGHT}" rx="6"/>
<text class="name" y="-3">${short(name)}</text><text class="detail" y="13">${short(detail)}</text></g>`;
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, shapes: [...lines, ...boxes] };
}

function arrow(points: readonly Point[]): Html {
  const [before, end] = points.slice(-2);
  const angle = (Math.atan2(end.y - before.y, end.x - before.x) * 180) / Math.PI;
  return html`<path d="M${points.map(({ x, y }) => `${x} ${y}`).join('L')}"/><polygon points="0,0 -8,4 -8,-4" transform="translate(${end.x} ${end.y}) rotate(${angle})"/>`;
}

function labelOf({ branch, rows }: FlowEdge): string {
  return [branch === undefined ? [] : short(branch), rows === undefined ? [] : count(rows)].flat().join(': ');
}

function short(text: string): string {
  const shown = printable(text);
  return shown.length > LONGEST_NAME ? `${shown.slice(0, LONGEST_NAME - 1).toWellFormed()}…` : shown;
}
