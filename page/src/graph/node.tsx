// One node of the graph.

import { counted, exact } from '@common/format';
import { useHere } from '../context';
import { money, ORIGIN_NAMES } from '../format';
import { type Agent, finished, isFailure, nameOf, statusOfAll, totalCost, worksOf } from '../model';
import { useGuarding } from '../parts/guarding';
import { Icon, Mark } from '../parts/icons';
import { stateOf, useOrderOn } from '../parts/stop';
import { href } from '../trail';
import type { Focus } from './board';
import { NODE, type Point } from './curves';
import type { Node } from './layout';

interface Props {
  node: Node;
  focus: Focus;
  isLit: boolean;
  toggle: (node: Node) => void;
  reveal: (point: Point) => void;
}

/** It had no part in the turn or workflow that the reader is in. */
export function isOutside({ item, role, folded }: Node, { scope }: Focus): boolean {
  if (!scope || (item.kind === 'main' && role === 'item')) return false;
  const parties = role === 'rest' ? folded : item.kind === 'phase' ? item.agents : [item, ...folded];
  return !parties.some((party) => worksOf(party).some((work) => scope.has(work)));
}

export function Card({ node, focus, isLit, toggle, reveal }: Props) {
  const { item, role, folded, children } = node;
  const style = {
    translate: `${node.x - NODE.width / 2}px ${node.y - NODE.height / 2}px`,
    width: `${NODE.width}px`,
    height: `${NODE.height}px`,
  };
  const canFold = role === 'item' && (folded.length > 0 || (children.length > 0 && item.kind !== 'main'));
  return (
    <div
      class={`node ${isLit ? 'lit' : ''} ${isOutside(node, focus) ? 'outside' : ''}`}
      style={style}
      onFocusIn={(event) => (event.target as Element).matches(':focus-visible') && reveal(node)}
      onPointerEnter={() => role === 'item' && item.kind === 'agent' && focus.light(item.id)}
      onPointerLeave={() => focus.light()}
    >
      {role === 'rest' ? (
        <button type="button" class="face rest" onClick={() => toggle(node)}>
          <Icon name="plus" />
          <b>{counted(folded.length, 'more agent')}</b>
          <small>{summary(folded)}</small>
          <small class="figure">{costOf(folded)}</small>
        </button>
      ) : (
        <Face node={node} focus={focus} />
      )}
      {canFold && (
        <button
          type="button"
          class={`fold ${statusOfAll(folded)}`}
          aria-expanded={folded.length === 0}
          aria-label={
            folded.length > 0
              ? `Unfold ${counted(folded.length, 'agent')}`
              : `Fold the agents under ${item.kind === 'agent' ? item.title : 'this phase'}`
          }
          title={folded.length > 0 ? `${summary(folded)} · ${costOf(folded)}` : undefined}
          onClick={() => toggle(node)}
        >
          {folded.length > 0 ? `+${exact(folded.length)}` : '−'}
        </button>
      )}
    </div>
  );
}

function Face({ node: { item, role }, focus }: { node: Node; focus: Focus }) {
  const { session, direct } = useHere();
  switch (item.kind) {
    case 'main':
      return (
        <a class={role === 'foreign' ? 'face rest' : 'face main'} href={href(item.id)}>
          <Icon name={item.turns.at(-1)?.main_status === 'running' ? 'running' : 'main'} />
          <b>{nameOf(item, session)}</b>
          <small>{counted(item.turns.length, 'turn')}</small>
          <small class="figure">{money(item.main)}</small>
        </a>
      );
    case 'phase':
      return (
        <a class="face phase" href={direct(item.workflow)} title={`A phase of the workflow ${item.workflow.name}`}>
          <Mark status={statusOfAll(item.agents)} />
          <b>{item.name}</b>
          <small>{item.workflow.name}</small>
          <small class="figure">
            {finished(item.agents)} of {item.agents.length} ended
          </small>
        </a>
      );
    case 'agent':
      return <AgentFace agent={item} focus={focus} />;
  }
}

function AgentFace({ agent, focus }: { agent: Agent; focus: Focus }) {
  const order = useOrderOn(agent);
  const sign = useGuarding(agent.session.id)?.signs.find((one) => one.agent === agent.id);
  const news = order ? stateOf(order) : sign && `⚠ ${sign.label}`;
  const kind = agent.absent ? `${agent.type} · no transcript` : agent.type;
  return (
    <a
      class={`face ${agent.status} ${agent.origin}`}
      href={useHere().via(focus.wayTo(agent.rounds), agent)}
      aria-current={agent === focus.selected ? 'true' : undefined}
      title={`${agent.title}\n${agent.type} (${ORIGIN_NAMES[agent.origin]}), ${counted(agent.rounds.length, 'round')}`}
    >
      <Mark status={agent.status} />
      <b>{agent.title}</b>
      <small>{news ?? (agent.rounds.length > 1 ? `${agent.rounds.length} rounds · ${kind}` : kind)}</small>
      <small class="figure">{money(agent)}</small>
    </a>
  );
}

const costOf = (agents: Agent[]) => money(totalCost(agents));

function summary(agents: Agent[]): string {
  const running = agents.length - finished(agents);
  const failed = agents.filter((agent) => isFailure(agent.status)).length;
  const counts = Object.entries({ running, failed, ended: agents.length - running - failed });
  return counts.flatMap(([what, count]) => (count > 0 ? `${exact(count)} ${what}` : [])).join(' · ');
}
