// Which agents the graph draws. The rest are folded into a count on the node above them.

import { type Agent, isFailure, lastRound } from '../model';
import type { Item, Outline } from './outline';

/** Running and failed agents may take this many rows, also where the frame has room for fewer. */
const ROWS_FOR_TROUBLE = 20;
/** So many of the latest failures and of the costliest agents are always drawn. */
const ALWAYS = { failed: 2, costliest: 2 };
/** The least number of agents that one click unfolds. */
const STEP = 12;

/** What is drawn stays drawn as the session grows, unless a more notable agent needs its row. */
export class Folding {
  /** Those that the reader asked for are pinned, and never give way. */
  private readonly drawn = new Map<string, 'pinned' | 'loose'>();
  private readonly foldedByHand = new Set<string>();
  private selected?: string;

  has(item: Item): boolean {
    return item.kind === 'main' || this.drawn.has(item.id);
  }

  /** `room` is the number of rows that the frame holds at a readable size. */
  update(outline: Outline, room: number, selected?: Agent): void {
    if (selected && selected.id !== this.selected) this.pin(outline.path(selected));
    this.selected = selected?.id;
    const always = new Set<Item>(notable(outline));
    const ranked = [...new Set([...always, ...byInterest(outline, [...outline.parents.keys()])])];
    const rows = () => this.rowsOf(outline, outline.session.main);
    for (const item of ranked) {
      if (item.kind !== 'agent' || this.has(item)) continue;
      const path = outline.path(item);
      if (path.slice(1).some((above) => this.foldedByHand.has(above.id))) continue;
      const added = path.filter((step) => !this.has(step));
      for (const step of added) this.drawn.set(step.id, 'loose');
      if (rows() <= room) continue;
      const isUrgent = always.has(item) || item.status === 'running';
      const canGiveWay = (other: Item) => other !== item && !always.has(other) && this.isSpare(outline, other);
      const spare = isUrgent ? ranked.findLast(canGiveWay) : undefined;
      if (spare) this.drawn.delete(spare.id);
      if (spare || always.has(item) || (item.status === 'running' && rows() <= ROWS_FOR_TROUBLE)) continue;
      for (const step of added) this.drawn.delete(step.id);
      break;
    }
  }

  /** Its drawn children's rows, and one for the rest of them. */
  private rowsOf(outline: Outline, item: Item): number {
    const children = outline.under(item);
    const drawn = children.filter((child) => this.has(child));
    return (
      drawn.reduce((rows, child) => rows + this.rowsOf(outline, child), Number(drawn.length < children.length)) || 1
    );
  }

  private isSpare(outline: Outline, item: Item): boolean {
    const isLoose = item.kind === 'agent' && this.drawn.get(item.id) === 'loose';
    return isLoose && !lastRound(item).busy && !outline.under(item).some((child) => this.has(child));
  }

  private pin(items: Iterable<Item>): void {
    for (const item of items) this.drawn.set(item.id, 'pinned');
  }

  /** Draws some more of its children. */
  unfold(outline: Outline, item: Item): void {
    this.foldedByHand.delete(item.id);
    const children = outline.under(item);
    const hidden = children.filter((child) => !this.has(child));
    const more = Math.max(STEP, children.length - hidden.length);
    this.pin([...outline.path(item), ...byInterest(outline, hidden).slice(0, more)]);
  }

  fold(outline: Outline, item: Item): void {
    this.foldedByHand.add(item.id);
    for (const below of outline.below(item)) this.drawn.delete(below.item.id);
  }

  unfoldAll(outline: Outline): void {
    this.foldedByHand.clear();
    this.pin(outline.parents.keys());
  }
}

/** The latest failures, and then the costliest agents. */
export function notable(outline: Outline): Agent[] {
  const agents = outline.session.agents.filter((agent) => outline.parents.has(agent));
  const top = (among: Agent[], count: number, by: (agent: Agent) => number) =>
    among.toSorted((one, other) => by(other) - by(one)).slice(0, count);
  const failed = agents.filter((agent) => isFailure(agent.status));
  return [
    ...top(failed, ALWAYS.failed, (agent) => lastRound(agent).end),
    ...top(agents, ALWAYS.costliest, (agent) => agent.cost_usd),
  ];
}

/** The running first, then the failed, then those that exchanged messages, and each by cost. */
function byInterest(outline: Outline, items: Item[]): Item[] {
  const talkers = new Set(outline.session.messages.flatMap((message) => [message.from, message.to]));
  const rank = (item: Item) => {
    if (item.kind !== 'agent' || item.status === 'running') return 3;
    return isFailure(item.status) ? 2 : Number(talkers.has(item));
  };
  const cost = (item: Item) => (item.kind === 'agent' ? item.tree_cost_usd : 0);
  return items.toSorted((one, other) => rank(other) - rank(one) || cost(other) - cost(one));
}
