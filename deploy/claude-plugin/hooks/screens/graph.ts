// The tree as a graph, for a surface that draws SVG.

import type { Agent, Status } from '../common/types.ts';
import { MAIN } from '../family.ts';
import { clip, plain } from '../text.ts';
import { cost, type Scene } from './screen.ts';

interface Point {
  x: number;
  y: number;
}

const [NODE_WIDTH, NODE_HEIGHT, COLUMN, ROW, MARGIN] = [220, 44, 260, 56, 8];
/** An SVG may have 131,072 characters, and the nodes of one page take up to two thirds of them. */
const MOST_MESSAGES = 150;
/** An image cannot take the theme's colours, so these are readable on light and on dark. */
const COLORS: Record<Status, string> = {
  running: '#d97757',
  completed: '#3f9d5f',
  failed: '#d6455d',
  stopped: '#c28a1a',
  abandoned: '#888888',
};

const escaped = (text: string): string => plain(text).replace(/[&<>\ufffe\uffff]/g, (found) => ENTITIES[found] ?? '');
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** `agents` has each parent before its children. One whose parent is not among them hangs from the main conversation. */
export function graph(scene: Scene, agents: Agent[]): string {
  const places = new Map<string | null, Point>([[MAIN, { x: MARGIN, y: MARGIN }]]);
  const shapes = [node(MARGIN, MARGIN, COLORS.abandoned, 'Main conversation', '')];
  let [row, previous] = [0, MAIN];
  for (const agent of agents) {
    const from = places.get(agent.parent) ?? { x: MARGIN, y: MARGIN };
    // A first child shares its parent's row.
    if (agent.parent !== previous && places.size > 1) row++;
    const at = { x: from.x + COLUMN, y: MARGIN + row * ROW };
    places.set(agent.id, at);
    previous = agent.id;
    const middle = at.x - (COLUMN - NODE_WIDTH) / 2;
    shapes.push(
      `<path d="M${from.x + NODE_WIDTH} ${from.y + NODE_HEIGHT / 2}H${middle}V${at.y + NODE_HEIGHT / 2}H${at.x}"/>`,
    );
    const figures = `${agent.status} · ${agent.origin} · ${cost(scene, agent.cost_usd, agent.incomplete)}`;
    shapes.push(node(at.x, at.y, COLORS[agent.status], scene.family.nameOf(agent.id), figures));
  }
  const arcs = new Set<string>();
  for (const message of scene.family.messages.values()) {
    const [from, to] = [places.get(message.from), places.get(message.to)];
    if (from && to && arcs.size < MOST_MESSAGES) arcs.add(arc(from, to, message.delivered));
  }
  const width = Math.max(...[...places.values()].map((place) => place.x)) + COLUMN;
  const size = `viewBox="0 0 ${width} ${(row + 1) * ROW + MARGIN}" width="${width}"`;
  const style = 'fill="none" stroke="#888" font-family="sans-serif" font-size="12"';
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${style}>${shapes.join('')}${[...arcs].join('')}</svg>`;
}

function node(x: number, y: number, color: string, name: string, figures: string): string {
  const box = `<rect width="${NODE_WIDTH}" height="${NODE_HEIGHT}" rx="6" fill="${color}22" stroke="${color}"/>`;
  const title = `<text x="8" y="18" font-weight="bold">${escaped(clip(name, 30))}</text>`;
  const words = `<g fill="#808080" stroke="none">${title}<text x="8" y="35">${escaped(figures)}</text></g>`;
  return `<g transform="translate(${x} ${y})">${box}${words}</g>`;
}

function arc(from: Point, to: Point, isDelivered: boolean): string {
  const [start, end] = [from, to].map(({ x, y }) => `${x + NODE_WIDTH} ${y + NODE_HEIGHT - 8}`);
  const bend = `${Math.max(from.x, to.x) + COLUMN} ${(from.y + to.y) / 2 + NODE_HEIGHT}`;
  return `<path d="M${start}Q${bend} ${end}" stroke="${isDelivered ? '#5b8def' : COLORS.failed}" stroke-dasharray="4 3"/>`;
}
