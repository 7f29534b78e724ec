// A session at a glance.

import { counted, exact, PRICE_BASES } from '@common/format';
import { useHere } from '../context';
import { CODING_AGENTS, moment, money, ORIGIN_NAMES, ORIGINS, type Origin, shortId } from '../format';
import { type Agent, billOf, isFailure, lastRound, type Status, totalCost } from '../model';
import { AbsentWorkflows, AgentRows, Section, Split, sharesOf, Title, TooLow, useExcerpt } from '../parts/blocks';
import { ContextChart } from '../parts/context-chart';
import { GuardingNotes } from '../parts/guarding';
import { Mark } from '../parts/icons';
import { Stop } from '../parts/stop';
import { CauseBars, withUnattributed } from '../parts/why';
import { href, TURNS, WHY } from '../trail';
import { TurnRows } from './turns';

export function Totals() {
  const { session } = useHere();
  const { main, agents, unattributed_cost_usd: unattributed, lacks_side_calls: lacksSideCalls } = session.main;
  const count = (name: string, status: Status, counts = (other: Status) => other === status) => {
    // An agent that waits for those that it started is still running.
    const number = session.agents.filter((agent) => counts(agent.busy ? 'running' : agent.status)).length;
    return (
      <div class={number > 0 ? '' : 'none'} hidden={['stopped', 'unknown'].includes(status) && number === 0}>
        <dt>
          <Mark status={status} />
          {name}
        </dt>
        <dd>{exact(number)}</dd>
      </div>
    );
  };
  const shares = [
    { name: 'Main conversation', size: main.cost_usd, text: money(main) },
    { name: 'Agents', size: agents.cost_usd, text: money(agents) },
    {
      name: 'Unattributed',
      size: unattributed,
      text:
        lacksSideCalls && unattributed === 0
          ? 'not known'
          : money({ cost_usd: unattributed, incomplete: lacksSideCalls }),
      hint: "What Claude Code's own total holds beyond the transcripts' calls. It writes that total when a session is left.",
    },
  ];
  return (
    <section class="totals card" aria-label="Totals">
      <dl class="counts">
        {count('Running', 'running')}
        {count('Done', 'completed')}
        {count('Failed', 'failed', isFailure)}
        {count('Stopped', 'stopped')}
        {count('Not known', 'unknown')}
      </dl>
      <dl class="counts bill">
        <div>
          <dt>Cost</dt>
          <dd>{money(billOf(session.main))}</dd>
        </div>
      </dl>
      {/* Only Claude Code keeps a total of its own. */}
      <Split shares={session.main.coding_agent === 'claude-code' ? shares : shares.slice(0, -1)} />
      {session.priceBasis !== 'list' && <p class="inherited muted">Costs are {PRICE_BASES[session.priceBasis]}.</p>}
      <Inherited />
      <GuardingNotes />
    </section>
  );
}

/** A branch shows the agents that it took over from its original, whose bill they stay on. */
function Inherited() {
  const { session } = useHere();
  const inherited = session.agents.filter((agent) => agent.session !== session.main);
  const original = inherited[0]?.session;
  if (!original) return null;
  return (
    <p class="inherited muted">
      Beyond this, {counted(inherited.length, 'agent')} from <a href={href(original.id)}>another session</a> cost{' '}
      <b>{money(totalCost(inherited))}</b>, which is counted there.
    </p>
  );
}

export function Overview() {
  const { session, direct } = useHere();
  const { turns, id, project, title, busy, main, agents, incomplete, causes, coding_agent } = session.main;
  const running = session.agents.filter((agent) => agent.busy);
  const firstPrompt = useExcerpt(title ? undefined : turns[0]?.id);
  return (
    <>
      <Title
        kind={`${CODING_AGENTS[coding_agent]} session ${shortId(id)}${turns[0] ? ` · ${moment(turns[0].start)}` : ''}`}
        name={title ?? (firstPrompt?.text || project)}
      />
      {incomplete && <TooLow of={[main, agents]} models={session.unpricedModels} />}
      <AbsentWorkflows of={turns.flatMap((turn) => [turn, ...turn.rounds])} />
      {turns.length > 0 && (
        <Section name="Last turn" aside={<a href={direct(TURNS)}>{counted(turns.length, 'turn')}</a>}>
          <TurnRows turns={turns.slice(-1)} />
        </Section>
      )}
      {busy && (
        <Section name="Running now">
          <AgentRows
            agents={running}
            otherwise="Only the main conversation."
            link={direct}
            beside={(agent) => <Stop agent={agent} />}
          />
        </Section>
      )}
      {causes.length > 0 && (
        <Section name="Why it cost this much" aside={<a href={direct(WHY)}>Costliest results, misses and savings</a>}>
          <CauseBars causes={withUnattributed(causes, session.main.unattributed_cost_usd)} first={5} />
        </Section>
      )}
      <ContextChart of={session.main} name="The main conversation's context" />
      <Section name="Installed agents">
        {ORIGINS.map((origin) => (
          <Installed key={origin} origin={origin} />
        ))}
        {session.main.installed.length + session.agents.length === 0 && <p class="muted">The transcript names none.</p>}
      </Section>
      {session.agents.length > 1 && (
        <Section name="Agents by cost">
          <AgentRows
            agents={session.agents.toSorted((one, other) => other.cost_usd - one.cost_usd)}
            share={sharesOf(session.agents, (agent) => agent.cost_usd)}
            link={direct}
          />
        </Section>
      )}
    </>
  );
}

function Installed({ origin }: { origin: Origin }) {
  const { session, direct } = useHere();
  const used = session.agents.filter((agent) => agent.origin === origin);
  const runs: Map<string, Agent[]> = Map.groupBy(used, (agent) => agent.type);
  for (const { type, origin: from } of session.main.installed)
    if (from === origin && !runs.has(type)) runs.set(type, []);
  if (runs.size === 0) return null;
  const chip = ([type, agents]: [string, Agent[]]) => {
    const latest = agents.toSorted((one, other) => lastRound(other).start - lastRound(one).start)[0];
    return (
      <li key={type}>
        {latest ? (
          <a class={`chip ${origin}`} href={direct(latest)} title={`Open the latest run: ${latest.title}`}>
            {type} <b>{exact(agents.length)}</b>
          </a>
        ) : (
          <span class={`chip unused ${origin}`} title="Never called in this session">
            {type}
          </span>
        )}
      </li>
    );
  };
  return (
    <div class="installed">
      <h3>{ORIGIN_NAMES[origin]}</h3>
      <ul>{[...runs].map(chip)}</ul>
    </div>
  );
}
