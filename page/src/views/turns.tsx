// The turns of a session, and one turn.

import { counted, duration, exact, tokens } from '@common/format';
import { useHere, useNow } from '../context';
import { moment, money, TRIGGERS } from '../format';
import { useLive } from '../live';
import { nameOf, type Round, sum, type Turn, timeOf, treeCost, treeEndOf } from '../model';
import {
  AbsentWorkflows,
  costStat,
  Excerpt,
  Paged,
  Pager,
  Row,
  Section,
  Stats,
  sharesOf,
  Title,
  TooLow,
  tokenStat,
} from '../parts/blocks';
import { Calls } from '../parts/calls';
import { ContextChart } from '../parts/context-chart';
import { Mark } from '../parts/icons';
import { Answer, Ending, Opening, Received, useStory } from '../parts/story';
import { TURNS } from '../trail';

export function TurnsView() {
  const { turns } = useHere().session.main;
  return (
    <>
      <Title kind="Newest first" name={counted(turns.length, 'turn')} />
      <Paged items={turns.toReversed()}>{(shown) => <TurnRows turns={shown} among={turns} />}</Paged>
    </>
  );
}

export function TurnRows({ turns, among = turns }: { turns: Turn[]; among?: Turn[] }) {
  const { direct } = useHere();
  const now = useNow(turns.some((turn) => turn.busy));
  const share = sharesOf(among, (turn) => turn.tree_cost_usd);
  return (
    <ul class="rows tall">
      {turns.map((turn) => (
        <Row
          key={turn.id}
          href={direct(TURNS, turn)}
          status={turn.status}
          name={<Excerpt of={turn.id} otherwise={TRIGGERS[turn.trigger].opening} />}
          detail={`Turn ${turn.number} · ${moment(turn.start)} · ${startedIn(turn)}`}
          share={share(turn)}
          main={turn.cost_usd / (turn.tree_cost_usd || 1)}
          figure={money(treeCost(turn))}
          under={duration(treeEndOf(turn, now) - turn.start)}
        />
      ))}
    </ul>
  );
}

function startedIn({ rounds, absent_workflows: absent }: Turn): string {
  const known = rounds.length > 0 ? [counted(rounds.length, 'round')] : [];
  return [...known, ...absent.map(({ name }) => `workflow ${name}`)].join(' · ') || 'no agents';
}

export function TurnView({ turn }: { turn: Turn }) {
  const { trail, via, onward } = useHere();
  const story = useStory(turn);
  const now = useNow(turn.busy);
  const beside = (step: number) => {
    const other = turn.session.turns[turn.session.turns.indexOf(turn) + step];
    return other && via(trail.slice(0, -1), other);
  };
  // A turn without a call says nothing about the context.
  let before = turn.previous;
  while (before && before.context_tokens === 0) before = before.previous;
  const growth = turn.context_tokens === 0 ? 0 : turn.context_tokens - (before?.context_tokens ?? 0);
  const traceUrl = useLive().state?.trace_url?.replace('{trace_id}', turn.trace_id);
  const workflows = new Set(turn.rounds.flatMap((round) => round.agent.phase?.workflow ?? []));
  return (
    <>
      <Title kind={moment(turn.start)} name={`Turn ${turn.number}`} status={turn.status}>
        <Pager noun="turn" previous={beside(-1)} next={beside(1)} />
      </Title>
      <Ending story={story} />
      <Opening story={story} />
      <Stats
        of={{
          Cost: costStat(treeCost(turn)),
          'Main conversation': costStat(turn),
          Time: duration(treeEndOf(turn, now) - turn.start),
          Context: tokenStat(turn.context_tokens),
          'Context growth': [`${growth < 0 ? '−' : '+'}${tokens(Math.abs(growth))}`, counted(growth, 'token')],
          Calls: exact(sum([turn, ...turn.rounds], (work) => work.calls)),
        }}
      />
      <TooLow of={[turn, ...turn.rounds]} />
      <AbsentWorkflows of={[turn, ...turn.rounds]} />
      <p class="links">
        {traceUrl && !turn.closed && <span class="muted">Its trace is sent once the turn has closed.</span>}
        {traceUrl && turn.closed && (
          <a href={traceUrl} target="_blank" rel="noreferrer">
            Open the trace ↗
          </a>
        )}
        {[...workflows].map((workflow) => (
          <a key={workflow.run} href={onward(workflow)}>
            Workflow {workflow.name}
          </a>
        ))}
      </p>
      {turn.rounds.length > 0 && (
        <Section name="Rounds" aside={counted(turn.rounds.length, 'round')}>
          <Paged items={turn.rounds.toSorted((one, other) => one.start - other.start)} first={8}>
            {(shown) => (
              <ul class="round-cards">
                {shown.map((round) => (
                  <Card key={round.id} round={round} now={now} />
                ))}
              </ul>
            )}
          </Paged>
        </Section>
      )}
      <Received story={story} />
      <Answer story={story} />
      <ContextChart of={turn} name="The main conversation's context" />
      <Calls story={story} name="The main conversation's calls" />
    </>
  );
}

function Card({ round, now }: { round: Round; now: number }) {
  const { session, onward } = useHere();
  const { agent } = round;
  return (
    <li>
      <a href={onward(round)} class={`${round.status} ${agent.origin}`}>
        <header>
          <Mark status={round.status} />
          <b>{agent.title}</b>
          <small class="muted">{agent.type}</small>
          <b class="figure">{money(round)}</b>
        </header>
        <p>
          <span>
            Round {round.number} · {TRIGGERS[round.trigger].by} {nameOf(round.startedBy, session)}
          </span>
          <span>
            {timeOf([round], now)} · {agent.absent ? 'no transcript' : counted(round.calls, 'call')}
          </span>
        </p>
      </a>
    </li>
  );
}
