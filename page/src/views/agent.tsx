// One agent, over all its rounds.

import { counted, exact } from '@common/format';
import { ABSENT } from '@common/missing';
import { useHere, useNow } from '../context';
import { modelName, money, ORIGIN_NAMES, TRIGGERS } from '../format';
import {
  type Agent,
  lastRound,
  type Message,
  nameOf,
  type Round,
  timeOf,
  totalCost,
  treeCost,
  type Work,
} from '../model';
import {
  AgentRows,
  costStat,
  Excerpt,
  Paged,
  PartyLink,
  Row,
  Section,
  Stats,
  Title,
  Tokens,
  TooLow,
  tokenStat,
} from '../parts/blocks';
import { ContextChart } from '../parts/context-chart';
import { Messages } from '../parts/messages';
import { Stop } from '../parts/stop';
import { Answer, Ending, hasUnusualEnding, Opening, useStory } from '../parts/story';
import { labelOf, roundsVia, searchHref, type Trail } from '../trail';
import { AgentCommands } from './commands';

export function AgentView({ agent }: { agent: Agent }) {
  const { session, trail, onward, direct } = useHere();
  const now = useNow(agent.status === 'running');
  const way = trail.slice(0, -1);
  const rounds = roundsVia(session, way, agent);
  const { phase } = agent;
  const others = session.agents.filter(
    (run) => run !== agent && run.type === agent.type && run.origin === agent.origin,
  );
  return (
    <>
      <Title kind={`${agent.type} · ${ORIGIN_NAMES[agent.origin]}`} name={agent.title} status={agent.status}>
        <Stop agent={agent} withNow />
      </Title>
      <p class="links">
        <span>
          Started by <PartyLink party={agent.parent} />
        </span>
        {phase && (
          <a href={direct(phase.workflow)}>
            {phase.workflow.name}: {phase.name}
          </a>
        )}
        {agent.name && <span>Named {agent.name}</span>}
        <code class="muted">{agent.id}</code>
      </p>
      {agent.absent ? <Absent round={lastRound(agent)} summed={agent.rounds} /> : <Figures agent={agent} now={now} />}
      <Section name="Rounds" aside={counted(rounds.length, 'round')}>
        <Scope agent={agent} way={way} rounds={rounds} />
        <Paged items={rounds} first={20}>
          {(shown) => (
            <ul class="rows">
              {shown.map((round) => (
                <Row
                  key={round.id}
                  href={onward(round)}
                  status={round.status}
                  name={`Round ${round.number} · ${TRIGGERS[round.trigger].by} ${nameOf(round.startedBy, session)}`}
                  detail={<Excerpt of={round.id} />}
                  figure={money(round)}
                  under={timeOf([round], now)}
                />
              ))}
            </ul>
          )}
        </Paged>
      </Section>
      <ContextChart of={agent} />
      <Dealings agent={agent} rounds={rounds} />
      <AgentCommands agent={agent} />
      <Section name={`Other runs of ${agent.type}`} aside={<a href={searchHref(agent.type)}>In all sessions</a>}>
        <AgentRows agents={others} link={direct} otherwise="None in this session." />
      </Section>
    </>
  );
}

function Figures({ agent, now }: { agent: Agent; now: number }) {
  const last = lastRound(agent);
  return (
    <>
      {hasUnusualEnding(last) && <LastEnding round={last} />}
      <Stats
        of={{
          Cost: costStat(agent),
          'With all it started': costStat(treeCost(agent)),
          Time: timeOf(agent.rounds, now),
          Model: [modelName(agent.model), agent.model ?? ''],
          Context: tokenStat(agent.context_tokens),
          Calls: exact(agent.calls),
        }}
      />
      <TooLow of={[agent]} />
      <Tokens figures={agent} />
    </>
  );
}

function LastEnding({ round }: { round: Round }) {
  return <Ending story={useStory(round)} />;
}

/** All that is known of a round without a transcript. Time and tool calls are those of the `summed` rounds. */
export function Absent({ round, summed = [round] }: { round: Round; summed?: Round[] }) {
  const toolCalls = summed.reduce((sum, { tool_calls }) => sum + tool_calls, 0);
  const story = useStory(round);
  const now = useNow(round.status === 'running');
  return (
    <>
      <p class="note">{ABSENT} If the file turns up, it takes over.</p>
      <Ending story={story} />
      <Stats
        of={{
          Cost: 'not known',
          Time: timeOf(summed, now),
          'Tool calls': toolCalls > 0 ? exact(toolCalls) : 'not known',
          ...(round.model && { Model: modelName(round.model) }),
          ...(round.context_tokens > 0 && { Context: tokenStat(round.context_tokens) }),
        }}
      />
      <Opening story={story} />
      <Answer story={story} />
    </>
  );
}

function Scope({ agent, way, rounds }: { agent: Agent; way: Trail; rounds: Round[] }) {
  const { direct } = useHere();
  const from = way.at(-1);
  if (!from || rounds.length === agent.rounds.length) return null;
  const place = from.kind === 'round' ? `round ${from.number} of ${from.agent.title}` : labelOf(from);
  const turn = from.kind === 'agent' && way.find((step) => step.kind === 'turn');
  return (
    <p class="scope">
      Only the rounds {from.kind === 'turn' || from.kind === 'workflow' ? 'in' : 'to do with'} <b>{place}</b>
      {turn && ` in ${labelOf(turn)}`}: {rounds.length} of {agent.rounds.length}, for {money(totalCost(rounds))}.{' '}
      <a href={direct(agent)}>Show all {agent.rounds.length}</a>
    </p>
  );
}

/** The agents that these rounds started, and those that they talked with. */
export function Dealings({ agent, rounds }: { agent: Agent; rounds: Round[] }) {
  const { session, onward } = useHere();
  const within = new Set<Work | undefined>(rounds);
  const started = agent.children.filter((child) => within.has(child.rounds[0]?.parent));
  // Where no round is known to have read a message, it goes with the round in whose time it was sent.
  const roundAt = (time: number) => agent.rounds.findLast((round) => round.start <= time) ?? agent.rounds[0];
  const messages = session.allMessages.filter(
    ({ from, to, time, sentIn, receivedIn }) =>
      (from === agent && within.has(sentIn)) || (to === agent && within.has(receivedIn ?? roundAt(time))),
  );
  const talks = Map.groupBy(messages, (message) => (message.from === agent ? message.to : message.from));
  const tally = (talk: Message[]) => {
    const lost = talk.filter((message) => !message.delivered).length;
    const sent = talk.filter((message) => message.delivered && message.from === agent).length;
    const counts = Object.entries({ sent, received: talk.length - sent - lost, lost }).filter(([, count]) => count > 0);
    return counts.map(([what, count]) => `${count} ${what}`).join(' · ');
  };
  return (
    <>
      {started.length > 0 && (
        <Section name="Started" aside={counted(started.length, 'agent')}>
          <AgentRows agents={started} link={onward} />
        </Section>
      )}
      {messages.length > 0 && (
        <Section name="Talked with" aside={counted(messages.length, 'message')}>
          {[...talks].map(([party, talk]) => (
            <div class="talk" key={party?.id}>
              <header>
                {party ? <PartyLink party={party} /> : <span>Everyone, or nobody known</span>}
                <span class="muted">{tally(talk)}</span>
              </header>
              <Paged items={talk} name={party?.id} first={4}>
                {(shown) => <Messages messages={shown} />}
              </Paged>
            </div>
          ))}
        </Section>
      )}
    </>
  );
}
