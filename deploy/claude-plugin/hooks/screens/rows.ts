// The one-line forms of agents, rounds, turns and messages, which several screens list.

import { endingOf } from '../common/endings.ts';
import { tokens } from '../common/format.ts';
import { addressee } from '../common/tools.ts';
import type { Agent, Figures, Message, Round, Turn } from '../common/types.ts';
import type { AgentRound } from '../family.ts';
import { elapsed, statusMark, statusWord } from '../marks.ts';
import { colored, dim, fit, type Spans, spread } from '../text.ts';
import { cost, fact, type Line, paragraph, type Scene, shortened, warning } from './screen.ts';

const ERROR_LINES = 6;

export const costWidth = (scene: Scene): number => 9 + scene.band.currency.symbol.length;

export const costCell = (scene: Scene, usd: number, isTooLow = false): Spans =>
  fit([cost(scene, usd, isTooLow)], costWidth(scene), 'right');

/** A column that a narrow pane does without. */
export const optional = (scene: Scene, fromWidth: number, spans: Spans, width: number): Spans =>
  scene.width >= fromWidth ? [' ', ...fit(spans, width)] : [];

const excerptOf = (scene: Scene, id: string): string => scene.details?.excerpts[id]?.text ?? '';

export function turnRow(scene: Scene, turn: Turn): Line {
  const left = () => [statusMark(turn.status), dim(`${turn.number} `), excerptOf(scene, turn.id) || dim(turn.trigger)];
  const right = () => [
    ...optional(scene, 50, [dim(elapsed(turn, scene.now))], 6),
    ...costCell(scene, turn.tree_cost_usd, turn.tree_incomplete),
  ];
  return {
    spans: () => spread(left(), right(), scene.width),
    excerpt: turn.id,
    opens: { screen: 'work', id: turn.id },
  };
}

export function roundRow(scene: Scene, { agent, round }: AgentRound, label: Spans): Line {
  const right = () => [
    ...optional(scene, 60, [statusWord(round)], 9),
    ...optional(scene, 50, [dim(elapsed(round, scene.now))], 7),
    ...costCell(scene, round.tree_cost_usd, round.tree_incomplete),
  ];
  const spans = () => spread([statusMark(round.status), ...label], right(), scene.width);
  return { spans, opens: { screen: 'work', id: round.id }, agent: agent.id };
}

export const agentLabel = (scene: Scene, agent: Agent): Spans => {
  const name = scene.family.nameOf(agent.id);
  return name === agent.type ? [name] : [name, dim(` ${agent.type}`)];
};

export function messageRow(scene: Scene, message: Message): Line {
  const { family } = scene;
  const route = `${family.nameOf(message.from)} → ${message.to ? family.nameOf(message.to) : addressee(message.address)} `;
  const mark = message.delivered ? colored('suggestion', '✉ ') : colored('error', '✗ lost ');
  return {
    spans: [mark, route, dim(excerptOf(scene, message.id))],
    excerpt: message.id,
    opens: { screen: 'tool', id: message.id, name: 'Message' },
  };
}

export function tokenFacts(scene: Scene, { tokens: counts }: Pick<Figures, 'tokens'>): Line[] {
  const kinds = [
    `${tokens(counts.input)} in`,
    `${tokens(counts.output)} out`,
    `${tokens(counts.cache_read)} cache read`,
    `${tokens(counts.cache_write)} cache write`,
  ];
  return fact(scene, 'Tokens', kinds.join(' · '));
}

export function costFacts(scene: Scene, own: Figures & { tree_cost_usd: number; tree_incomplete: boolean }): Line[] {
  const whole = `, ${cost(scene, own.tree_cost_usd, own.tree_incomplete)} with all that it started`;
  return fact(
    scene,
    'Cost',
    cost(scene, own.cost_usd, own.incomplete) + (own.tree_cost_usd > own.cost_usd ? whole : ''),
  );
}

/** How a turn or round ended, unless it simply completed, with the error in Claude Code's words. */
export function endingLines(scene: Scene, work: Turn | Round): Line[] {
  const error = scene.details?.works[work.id]?.ending;
  return [...warning(scene, endingOf(work)), ...shortened(paragraph(scene, error, { color: 'error' }), ERROR_LINES)];
}

/** Of an agent or a round whose transcript is absent. */
export const absentFacts = (scene: Scene, { context_tokens: context }: Agent | Turn | Round): Line[] => [
  ...fact(scene, 'Cost', 'not known'),
  ...(context > 0 ? fact(scene, 'Context', `${tokens(context)} tokens in its last call`) : []),
];
