// The session's agents, as a tree, a timeline or their messages.

import { absentWorkflowText } from '../common/missing.ts';
import type { Agent, Message } from '../common/types.ts';
import { byStart, MAIN } from '../family.ts';
import { statusMark, statusWord } from '../marks.ts';
import { colored, dim, fit, type Span, type Spans, spread, widthOf } from '../text.ts';
import { signsOf } from './guarding.ts';
import { costCell, costWidth, messageRow } from './rows.ts';
import { type Filter, type Line, line, type Scene, type Screen, warning } from './screen.ts';
import { timeline } from './timeline.ts';

interface Branch {
  agent: Agent;
  /** The lines that join it to its parent. */
  guide: string;
}

interface Mail {
  delivered: number;
  lost: number;
}

/** Deeper agents are drawn at this depth, so that their names keep some room. */
const DEEPEST_GUIDE = 8;
/** A name may be cut to this width to make room for the origin and the status. */
const NAME_WIDTH = 30;
const [ORIGIN_WIDTH, STATUS_WIDTH] = [7, 9];

const FILTERS: Record<Filter, (agent: Agent) => boolean> = {
  all: () => true,
  running: (agent) => agent.busy,
  failed: (agent) => agent.rounds.some((round) => round.status === 'failed'),
};

export function agents(scene: Scene): Screen {
  const own = scene.family.agentsOf(scene.band.session);
  const chosen = own.filter(FILTERS[scene.filter]);
  const title =
    scene.filter === 'all' ? `Agents (${own.length})` : `Agents (${chosen.length} of ${own.length} ${scene.filter})`;
  const orElse = (lines: Line[], nothing: string) => (lines.length ? lines : [line(dim(nothing))]);
  const noAgents = scene.filter === 'all' ? 'This session has started no agents.' : `No ${scene.filter} agents.`;
  if (scene.layout === 'timeline') return { title, lines: orElse(timeline(scene, chosen), noAgents) };
  if (scene.layout === 'tree')
    return { title, lines: orElse([...tree(scene, chosen), ...absentWorkflows(scene)], noAgents) };

  const ids = new Set<string | null>(chosen.map((agent) => agent.id));
  const isOwn = (message: Message) =>
    scene.filter === 'all' && [message.session, message.to_session].includes(scene.band.session);
  const messages = [...scene.family.messages.values()].filter(
    (sent) => ids.has(sent.from) || ids.has(sent.to) || isOwn(sent),
  );
  const rows = messages.map((message) => messageRow(scene, message));
  return { title, lines: orElse(rows, 'No messages.') };
}

function absentWorkflows(scene: Scene): Line[] {
  const all =
    scene.filter === 'all' ? scene.family.turnsOf(scene.band.session).flatMap((turn) => turn.absent_workflows) : [];
  return all.flatMap((workflow) => warning(scene, absentWorkflowText(workflow)));
}

/** The chosen agents with their ancestors, each parent before its children. If not all fit, the running come first. */
function branches(scene: Scene, chosen: Agent[]): Branch[] {
  const shown = new Set<Agent>();
  for (let agent of chosen as (Agent | undefined)[]) {
    for (; agent && !shown.has(agent); agent = scene.family.agents.get(agent.parent)) shown.add(agent);
  }
  const children = new Map<string, Agent[]>();
  const isFirst = (agent: Agent) => Number(agent.busy && shown.size > scene.height);
  const order = (one: Agent, other: Agent) => isFirst(other) - isFirst(one) || byStart(one.rounds[0], other.rounds[0]);
  for (const agent of [...shown].sort(order)) {
    const parent = scene.family.agents.has(agent.parent) ? agent.parent : MAIN;
    if (!children.get(parent)?.push(agent)) children.set(parent, [agent]);
  }
  const all: Branch[] = [];
  // A stack, since agents can be nested deeper than calls can.
  const waiting = (children.get(MAIN) ?? []).map((agent): Branch => ({ agent, guide: '' })).reverse();
  for (let branch = waiting.pop(); branch; branch = waiting.pop()) {
    all.push(branch);
    const own = children.get(branch.agent.id);
    if (!own) continue;
    const indent = branch.guide
      .replace('├', '│')
      .replace('└', ' ')
      .slice(2 - 2 * DEEPEST_GUIDE);
    for (const [index, agent] of own.reverse().entries())
      waiting.push({ agent, guide: indent + (index ? '├ ' : '└ ') });
  }
  return all;
}

function tree(scene: Scene, chosen: Agent[]): Line[] {
  const [all, mail] = [branches(scene, chosen), mailByAgent(scene)];
  const widest = (text: (branch: Branch) => string) => all.reduce((most, one) => Math.max(most, widthOf(text(one))), 0);
  const typeWidth = widest(({ agent }) => agent.type);
  const nameWidth = Math.min(NAME_WIDTH, 2 + widest(({ agent, guide }) => guide + scene.family.nameOf(agent.id)));
  // The status's word gives way first, then the origin, and only then the type.
  const spare = scene.width - costWidth(scene) - nameWidth - 1 - typeWidth;
  const column = (text: Span, width: number): Spans => [' ', ...fit([text], width)];
  const spans = ({ agent, guide }: Branch): Spans => {
    const right = [
      colored('warning', signsOf(scene, agent.id).length > 0 ? ' ⚠' : ''),
      ...mailCell(mail.get(agent.id)),
      ...column(dim(agent.type), Math.min(typeWidth, Math.floor(scene.width / 2))),
      ...(spare > ORIGIN_WIDTH ? column(dim(agent.origin), ORIGIN_WIDTH) : []),
      ...(spare > ORIGIN_WIDTH + 1 + STATUS_WIDTH ? column(statusWord(agent), STATUS_WIDTH) : []),
      ...costCell(scene, agent.cost_usd, agent.incomplete),
    ];
    return spread([dim(guide), statusMark(agent.status), scene.family.nameOf(agent.id)], right, scene.width);
  };
  return all.map((branch) => ({
    spans: () => spans(branch),
    opens: { screen: 'agent', id: branch.agent.id },
    agent: branch.agent.id,
  }));
}

/** What each has sent or been sent. */
function mailByAgent(scene: Scene): Map<string | null, Mail> {
  const mail = new Map<string | null, Mail>();
  for (const message of scene.family.messages.values()) {
    for (const party of new Set([message.from, message.to])) {
      const counts = mail.get(party) ?? { delivered: 0, lost: 0 };
      counts[message.delivered ? 'delivered' : 'lost']++;
      mail.set(party, counts);
    }
  }
  return mail;
}

const mailCell = (mail?: Mail): Spans => [
  colored('suggestion', mail?.delivered ? ` ✉ ${mail.delivered}` : ''),
  colored('error', mail?.lost ? ` ${mail.lost} lost` : ''),
];
