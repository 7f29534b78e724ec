// Why something cost what it did: its causes, and what would have cost less.

import { CAUSES, type CauseName, sourceName } from '@common/causes';
import { counted, percent, tokens } from '@common/format';
import type { Comparison, ContextSize, Saving, Side, TokenCosts, Why } from '@common/types';
import type { ComponentChild } from 'preact';
import { moment, money, usd } from '../format';
import { sum } from '../model';
import { Paged, Section, Split } from './blocks';
import { Clause } from './text';

export interface CausePart {
  cause: CauseName;
  detail?: string | null;
  cost_usd: number;
}

/** With what no transcript holds, so that they add up to the bill. */
export const withUnattributed = (causes: CausePart[], cost_usd: number): CausePart[] =>
  cost_usd > 0 ? [...causes, { cause: 'unattributed', cost_usd }] : causes;

export function CauseBars({ causes, first }: { causes: CausePart[]; first: number }) {
  const sorted = causes.toSorted((one, other) => other.cost_usd - one.cost_usd);
  const [whole, highest] = [sum(causes, (part) => part.cost_usd), sorted[0]?.cost_usd ?? 0];
  const row = (part: CausePart) => (
    <li key={sourceName(part)} class={`cause-${part.cause}`}>
      <span title={`${sourceName(part)}. ${CAUSES[part.cause].hint}`}>{sourceName(part)}</span>
      <div>
        <i style={{ width: `${(part.cost_usd / highest) * 100}%` }} />
      </div>
      <span class="figure">{usd(part.cost_usd)}</span>
      <span class="figure muted">{percent(part.cost_usd / whole)}</span>
    </li>
  );
  return (
    <Paged items={sorted} first={first}>
      {(shown) => <ul class="bars causes">{shown.map(row)}</ul>}
    </Paged>
  );
}

/** A list of costly results, or of cache misses. */
export function Findings({ items }: { items: ComponentChild[] }) {
  return (
    <Paged items={items} first={5}>
      {(shown) => <ul class="findings">{shown}</ul>}
    </Paged>
  );
}

export function ByToken({ costs }: { costs: TokenCosts }) {
  const { cache_read_usd, cache_write_usd, input_usd, output_usd, fees_usd } = costs;
  const kinds = { 'Cache read': cache_read_usd, 'Cache write': cache_write_usd, Input: input_usd, Output: output_usd };
  const shares = Object.entries(fees_usd > 0 ? { ...kinds, Fees: fees_usd } : kinds);
  return (
    <Section name="By kind of token">
      <Split shares={shares.map(([name, size]) => ({ name, size, text: usd(size) }))} />
    </Section>
  );
}

export function ContextSizes({ why }: { why: Pick<Why, 'context_sizes' | 'largest_context_tokens'> }) {
  const sizes = why.context_sizes;
  if (sizes.length === 0) return null;
  const [whole, highest] = [sum(sizes, (size) => size.cost_usd), Math.max(...sizes.map((size) => size.cost_usd))];
  const range = ({ from_tokens: from, to_tokens: to }: ContextSize) => {
    if (to === null) return `${from / 1000}k or more`;
    return from === 0 ? `Under ${to / 1000}k` : `${from / 1000}k to ${to / 1000}k`;
  };
  const row = (size: ContextSize) => (
    <li key={size.from_tokens}>
      <span title={`${usd(size.cost_usd / size.calls)} each call. ${usd(size.cache_read_usd)} went to cache reads.`}>
        {range(size)}, {counted(size.calls, 'call')}
      </span>
      <div>
        <i style={{ width: `${(size.cost_usd / highest) * 100}%` }} />
      </div>
      <span class="figure">{usd(size.cost_usd)}</span>
      <span class="figure muted">{whole > 0 && percent(size.cost_usd / whole)}</span>
    </li>
  );
  return (
    <Section name="By size of the context" aside={`It grew to ${tokens(why.largest_context_tokens)} tokens`}>
      <ul class="bars causes">{sizes.map(row)}</ul>
    </Section>
  );
}

const SETTINGS = { model: 'Model', cache_lifetime: 'Cache lifetime', setup_size: 'Setup size' };

export function Comparisons({ comparisons }: { comparisons: Comparison[] }) {
  if (comparisons.length === 0) return null;
  const row = ({ setting, project, agent_type: type, time, before, after }: Comparison) => {
    const both = (show: (side: Side) => string) => `${show(before)} → ${show(after)}`;
    const each = (cost: 'turn_cost_usd' | 'call_cost_usd') => both((side) => money({ ...side, cost_usd: side[cost] }));
    const [whose, work] = type === '(main)' ? ['the main conversation', 'turn'] : [type, 'round'];
    return (
      <li key={`${setting} ${type} ${project}`}>
        <header>
          <b>
            {SETTINGS[setting]}: {both((side) => side.value)}
          </b>
        </header>
        <p>
          Each {work} {each('turn_cost_usd')}, each call {each('call_cost_usd')}
        </p>
        <p class="muted">
          {counted(before.turns, work)} before and {after.turns} since {moment(Date.parse(time))}, for {whose} in{' '}
          {project}
        </p>
      </li>
    );
  };
  return (
    <Section name="Before and after a change" aside="The tasks differed too">
      <Paged items={comparisons} first={5}>
        {(shown) => <ul class="savings">{shown.map(row)}</ul>}
      </Paged>
    </Section>
  );
}

export function Savings({ savings }: { savings: Saving[] }) {
  if (savings.length === 0) return null;
  const row = ({ change, saving_usd: saving, how, assumption }: Saving) => (
    <li key={change}>
      <header>
        <b>{change}</b>
        <b class="figure">{usd(saving)}</b>
      </header>
      <p>
        <Clause text={how} />
      </p>
      <p class="muted">{assumption}</p>
    </li>
  );
  return (
    <Section name="What would have cost less" aside="Estimates">
      <Paged items={savings} first={5}>
        {(shown) => <ul class="savings">{shown.map(row)}</ul>}
      </Paged>
      {savings.length > 1 && <p class="muted small">These savings overlap, so they cannot be added up.</p>}
    </Section>
  );
}
