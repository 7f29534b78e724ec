// Why a session cost what it did.

import { missName } from '@common/causes';
import { counted, tokens } from '@common/format';
import { SIDE_CALLS } from '@common/missing';
import type { CacheMiss, CostlyResult, Why } from '@common/types';
import { sessionPath, useResource, useThrottled } from '../api';
import { useHere } from '../context';
import { money, usd } from '../format';
import { useLive } from '../live';
import { billOf, type Party, worksOf } from '../model';
import { Section, Title, TooLow, WorkLink } from '../parts/blocks';
import { ToolCallById } from '../parts/tool';
import { ByToken, CauseBars, ContextSizes, Findings, Savings, withUnattributed } from '../parts/why';

/** In milliseconds. Each answer goes over all of the session's calls. */
const REFRESH = 5000;

export function WhyView() {
  const { session } = useHere();
  const { id, main, agents, causes, incomplete, unattributed_cost_usd: unattributed } = session.main;
  const version = useThrottled(useLive().state?.version, REFRESH);
  const { data, trouble } = useResource<Why>(`${sessionPath(id)}/why`, version);
  return (
    <>
      <Title kind="Where the money went" name={money(billOf(session.main))} />
      {incomplete && <TooLow of={[main, agents]} models={session.unpricedModels} />}
      {session.main.lacks_side_calls && <p class="muted small">Side calls are missing. {SIDE_CALLS}</p>}
      <Section name="Causes">
        <CauseBars causes={withUnattributed(causes, unattributed)} first={8} />
      </Section>
      {trouble && <p class="note">{trouble.why}</p>}
      {data && <Details why={data} />}
    </>
  );
}

function Details({ why }: { why: Why }) {
  const results = why.costly_results.map((result) => <Result key={result.tool_call} result={result} />);
  const misses = why.cache_misses.map((miss) => <Miss key={miss.call} miss={miss} />);
  return (
    <>
      {misses.length > 0 && (
        <Section name="Costliest cache misses">
          <Findings items={misses} />
        </Section>
      )}
      {results.length > 0 && (
        <Section name="Costliest results" aside="For as long as they were in the context">
          <Findings items={results} />
        </Section>
      )}
      <Savings savings={why.savings} />
      <ContextSizes why={why} />
      <ByToken costs={why.token_costs} />
    </>
  );
}

export const resultSize = ({ tokens: size, read_again: again }: CostlyResult): string =>
  `${tokens(size)} tokens${again > 0 ? `, read again by ${counted(again, 'call')}` : ''}`;

function Result({ result }: { result: CostlyResult }) {
  return (
    <li>
      <header>
        <b>{resultSize(result)}</b>
        <b class="figure">{usd(result.cost_usd)}</b>
      </header>
      <Where agent={result.agent} time={result.time} />
      <ToolCallById id={result.tool_call} />
    </li>
  );
}

function Miss({ miss }: { miss: CacheMiss }) {
  return (
    <li>
      <header>
        <b>
          {missName(miss)}, {tokens(miss.tokens)} tokens
        </b>
        <b class="figure">{usd(miss.cost_usd)}</b>
      </header>
      <Where agent={miss.agent} time={miss.time} />
    </li>
  );
}

/** A link to the turn or round in which a conversation made a call. */
function Where(props: { agent: string; time: string }) {
  const { session } = useHere();
  const party: Party = session.allAgents.get(props.agent) ?? session.main;
  const time = Date.parse(props.time);
  const work = worksOf(party).findLast(({ start }) => start <= time);
  return work ? <WorkLink work={work} time={time} /> : null;
}
