// One run of a workflow, phase by phase.

import { isEndUnknown } from '@common/endings';
import { tokens } from '@common/format';
import { timeTaken } from '@common/missing';
import type { Status } from '@common/types';
import { useHere, useNow } from '../context';
import { modelName, money } from '../format';
import {
  type Agent,
  agentsOf,
  endOf,
  finished,
  isFailure,
  statusOfAll,
  sum,
  timeOf,
  tokensOf,
  totalCost,
  treeCost,
  type Workflow,
} from '../model';
import { costStat, Paged, Section, Stats, Title, TooLow, tokenStat } from '../parts/blocks';
import { Mark } from '../parts/icons';

const ENDINGS: Partial<Record<Status, string>> = {
  failed: 'Its script ended in an error.',
  stopped: 'It was stopped before its end.',
  abandoned: 'It has no ending: its process is gone.',
};

export function WorkflowView({ workflow }: { workflow: Workflow }) {
  const { outcome } = workflow;
  const agents = agentsOf(workflow);
  const isRunning = statusOfAll(agents) === 'running';
  const now = useNow(isRunning);
  const rounds = agents.flatMap((agent) => agent.rounds);
  const start = Math.min(...rounds.map((round) => round.start));
  return (
    <>
      <Title kind="Workflow" name={workflow.name} status={outcome ?? (isRunning ? 'running' : undefined)} />
      {outcome && ENDINGS[outcome] && <p class={`note ending ${outcome}`}>{ENDINGS[outcome]}</p>}
      <Stats
        of={{
          Cost: costStat(totalCost(agents.map(treeCost))),
          Time: timeTaken(Math.max(...rounds.map((round) => endOf(round, now))) - start, rounds.some(isEndUnknown)),
          Tokens: agents.every((agent) => agent.absent) ? 'not known' : tokenStat(sum(agents, tokensOf)),
        }}
      />
      <TooLow of={agents} />
      {workflow.phases.map(({ id, name, agents }) => (
        <Section key={id} name={name} aside={progress(agents)}>
          {agents.length > 0 && <Paged items={agents}>{(shown) => <Table agents={shown} now={now} />}</Paged>}
        </Section>
      ))}
    </>
  );
}

function progress(agents: Agent[]): string {
  if (agents.length === 0) return 'No agent was started';
  const failed = agents.filter((agent) => isFailure(agent.status)).length;
  return `${finished(agents)} of ${agents.length} ended${failed > 0 ? `, ${failed} failed` : ''}`;
}

function Table({ agents, now }: { agents: Agent[]; now: number }) {
  const { onward } = useHere();
  return (
    <table class="table">
      <thead>
        <tr>
          <th>Agent and model</th>
          <th>Tokens</th>
          <th>Cost</th>
          <th>Time</th>
        </tr>
      </thead>
      <tbody>
        {agents.map((agent) => (
          <tr key={agent.id}>
            <td>
              <Mark status={agent.status} />
              <a href={onward(agent)}>{agent.title}</a>
              <p class="muted">{agent.absent ? 'no transcript' : modelName(agent.model)}</p>
            </td>
            <td>{agent.absent ? '?' : tokens(tokensOf(agent))}</td>
            <td>{money(agent)}</td>
            <td>{timeOf(agent.rounds, now)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
