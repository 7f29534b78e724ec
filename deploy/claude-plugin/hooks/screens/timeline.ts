// A bar for the main conversation and for each round. Every turn has a time axis of its own, since hours can lie between two.

import { isEndUnknown } from '../common/endings.ts';
import { duration } from '../common/format.ts';
import type { Agent, Round, Status, Turn } from '../common/types.ts';
import { STATUS_COLORS } from '../marks.ts';
import { bold, colored, dim, fit, type Spans, spread } from '../text.ts';
import { costCell, costWidth } from './rows.ts';
import { type Line, line, type Scene } from './screen.ts';

interface Axis {
  start: number;
  end: number;
  cells: number;
}

export function timeline(scene: Scene, chosen: Agent[]): Line[] {
  const ids = new Set(chosen.map((agent) => agent.id));
  const rounds = scene.family.rounds().filter(({ agent }) => ids.has(agent.id));
  if (rounds.length + 2 > scene.height) rounds.sort((one, other) => Number(other.round.busy) - Number(one.round.busy));
  const byTurn = new Map<string, typeof rounds>();
  for (const one of rounds) if (!byTurn.get(one.round.turn)?.push(one)) byTurn.set(one.round.turn, [one]);
  const labelWidth = Math.min(28, Math.floor(scene.width / 3));

  const group = (turn: Turn): Line[] => {
    const cells = Math.max(1, scene.width - labelWidth - 2 - costWidth(scene));
    const axis = { start: Date.parse(turn.start), end: turn.end ? Date.parse(turn.end) : scene.now, cells };
    const lane = (label: Spans, work: Turn | Round, status: Status): Line => ({
      spans: () => [
        ...fit(label, labelWidth),
        colored(STATUS_COLORS[status], ` ${bar(work, status, axis)} `),
        ...costCell(scene, work.cost_usd, work.incomplete),
      ],
      opens: { screen: 'work', id: work.id },
    });
    const lanes = (byTurn.get(turn.id) ?? []).map(({ agent, round }): Line => {
      const label = [agent.rounds.length > 1 ? dim(`${round.number} `) : '', scene.family.nameOf(agent.id)];
      return { ...lane(label, round, round.status), agent: agent.id };
    });
    if (lanes.length === 0 && scene.filter !== 'all') return [];
    const scale = spread([dim('0s')], [dim(duration(axis.end - axis.start))], cells);
    const title = line(...fit([bold(`Turn ${turn.number}`)], labelWidth), ' ', ...scale);
    return [title, lane(['Main conversation'], turn, turn.main_status), ...lanes, line()];
  };
  return scene.family.turnsOf(scene.band.session).reverse().flatMap(group).slice(0, -1);
}

/** Thick while it worked, and thin while it waited. A question mark stands for an end that is not known. */
function bar(work: Turn | Round, status: Status, { start, end, cells }: Axis): string {
  const cell = (time: number) =>
    Math.min(cells - 1, Math.max(0, Math.floor((cells * (time - start)) / (end - start || 1))));
  const marks = Array<string>(cells).fill(' ');
  const mark = (glyph: string, from: string, to: string | null) =>
    marks.fill(glyph, cell(Date.parse(from)), cell(to ? Date.parse(to) : end) + 1);
  mark('─', work.start, work.end);
  for (const [index, stretch] of work.stretches.entries()) {
    const isGoingOn = status === 'running' && index === work.stretches.length - 1;
    mark('▆', stretch.start, isGoingOn ? null : stretch.end);
  }
  if (isEndUnknown(work)) mark('?', work.last_active, work.last_active);
  return marks.join('');
}
