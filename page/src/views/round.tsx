// One round, with only its own figures.

import { exact } from '@common/format';
import { useHere, useNow } from '../context';
import { modelName, TRIGGERS } from '../format';
import { type Round, timeOf } from '../model';
import { costStat, Pager, PartyLink, Stats, Title, Tokens, TooLow, tokenStat } from '../parts/blocks';
import { Calls, ToolBars } from '../parts/calls';
import { ContextChart } from '../parts/context-chart';
import { Stop } from '../parts/stop';
import { Answer, Ending, Opening, Received, useStory } from '../parts/story';
import { roundsVia, TURNS } from '../trail';
import { Absent, Dealings } from './agent';

export function RoundView({ round }: { round: Round }) {
  const { session, trail, onward, direct } = useHere();
  const { agent, turn } = round;
  // Stepping out of the breadcrumb's scope drops it.
  const beside = (step: number) => {
    const other = agent.rounds[agent.rounds.indexOf(round) + step];
    return other && (roundsVia(session, trail.slice(0, -2), agent).includes(other) ? onward(other) : direct(other));
  };
  return (
    <>
      <Title kind={agent.title} name={`Round ${round.number} of ${agent.rounds.length}`} status={round.status}>
        <Pager noun="round" previous={beside(-1)} next={beside(1)} />
        {round.busy && <Stop agent={agent} withNow />}
      </Title>
      <p class="links">
        <span>
          {TRIGGERS[round.trigger].by} <PartyLink party={round.startedBy} /> in{' '}
          <a href={direct(TURNS, turn)}>turn {turn.number}</a>
        </span>
      </p>
      {agent.absent ? <Absent round={round} /> : <Transcribed round={round} />}
      <Dealings agent={agent} rounds={[round]} />
    </>
  );
}

function Transcribed({ round }: { round: Round }) {
  const story = useStory(round);
  const now = useNow(round.status === 'running');
  return (
    <>
      <Ending story={story} />
      <Stats
        of={{
          Cost: costStat(round),
          Time: timeOf([round], now),
          Calls: exact(round.calls),
          Model: [modelName(round.model), round.model ?? ''],
          Context: tokenStat(round.context_tokens),
          Output: tokenStat(round.tokens.output),
        }}
      />
      <TooLow of={[round]} />
      <Opening story={story} />
      <Received story={story} />
      <ContextChart of={round} />
      <ToolBars story={story} />
      <Calls story={story} name="Calls" />
      <Answer story={story} />
      <Tokens figures={round} />
    </>
  );
}
