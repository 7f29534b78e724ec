// One agent in detail.

import { counted, tokens } from '../common/format.ts';
import { ABSENT } from '../common/missing.ts';
import type { Agent } from '../common/types.ts';
import { statusMark, statusWord } from '../marks.ts';
import { dim, spread } from '../text.ts';
import { signsOf } from './guarding.ts';
import { absentFacts, agentLabel, costCell, costFacts, endingLines, messageRow, roundRow, tokenFacts } from './rows.ts';
import {
  fact,
  gone,
  type Line,
  line,
  paragraph,
  type Scene,
  type Screen,
  section,
  shortened,
  warning,
} from './screen.ts';

/** The round's own screen has all of a task or an answer. */
const TEXT_LINES = 8;

export function agentScreen(scene: Scene, id: string): Screen {
  const { family } = scene;
  const agent = family.agents.get(id);
  const [first, last] = [agent?.rounds[0], agent?.rounds.at(-1)];
  if (!agent || !first || !last) return gone('agent');
  const messages = [...family.messages.values()].filter((message) => [message.from, message.to].includes(id));
  const children = [...family.agents.values()].filter((child) => child.parent === id);
  const text = (round: string, part: 'opening' | 'answer') => {
    const lines = paragraph(scene, scene.details?.works[round]?.[part]);
    return shortened(lines, TEXT_LINES, { opens: { screen: 'work', id: round }, id: part });
  };
  const rounds = agent.rounds.map((round) => {
    const cause = ` ${round.trigger} by ${family.nameOf(round.started_by)} ${agent.absent ? '' : `· ${counted(round.calls, 'call')}`}`;
    return roundRow(scene, { agent, round }, [`Round ${round.number}`, dim(cause)]);
  });
  const childRow = (child: Agent): Line => ({
    spans: () =>
      spread(
        [statusMark(child.status), ...agentLabel(scene, child)],
        costCell(scene, child.tree_cost_usd, child.tree_incomplete),
        scene.width,
      ),
    opens: { screen: 'agent', id: child.id },
  });
  return {
    title: family.nameOf(id),
    agent: id,
    wants: {
      works: [...new Set([first.id, last.id])].map((round) => ({ id: round, first_call: 0, calls: 0 })),
    },
    lines: [
      line(statusMark(agent.status), statusWord(agent), dim(`  ${agent.id}`)),
      ...endingLines(scene, last),
      ...signsOf(scene, id).flatMap((sign) => warning(scene, sign.text)),
      ...figures(scene, agent),
      ...warning(scene, agent.absent ? ABSENT : null),
      ...warning(scene, scene.details?.works[last.id]?.missing),
      ...section('Task', text(first.id, 'opening')),
      ...section('Rounds', rounds),
      ...section('Started', children.map(childRow)),
      ...section(
        'Messages',
        messages.map((message) => messageRow(scene, message)),
      ),
      ...section('Answer', text(last.id, 'answer')),
    ],
  };
}

function figures(scene: Scene, agent: Agent): Line[] {
  const kind = [agent.type, agent.origin, agent.model, agent.workflow && `workflow ${agent.workflow}`, agent.phase];
  const tools = Object.entries(agent.tools).sort(([, one], [, other]) => other - one);
  const type = fact(scene, 'Type', kind.filter(Boolean).join(' · '));
  if (agent.absent) return [...type, ...absentFacts(scene, agent)];
  return [
    ...type,
    ...costFacts(scene, agent),
    ...fact(scene, 'Calls', `${agent.calls}, the last with ${tokens(agent.context_tokens)} tokens of context`),
    ...tokenFacts(scene, agent),
    ...fact(scene, 'Tools', tools.map(([name, uses]) => `${name} ${uses}`).join(' · ') || 'none'),
  ];
}
