// Where the money goes, across all sessions: by day and cause, with the savings.

import { CAUSE_ORDER, CAUSES, missName, sourceName } from '@common/causes';
import { counted, TOO_LOW, tokens } from '@common/format';
import { SIDE_CALLS } from '@common/missing';
import type { DayCost, Spending } from '@common/types';
import { useMemo } from 'preact/hooks';
import { day, money, month, shortId, usd } from '../format';
import { useKept, useKeptScroll } from '../kept';
import { billOf, sum } from '../model';
import { Pager, Section } from '../parts/blocks';
import { type Layer, StackedBars } from '../parts/stacked-bars';
import { ByToken, CauseBars, Comparisons, ContextSizes, Findings, Savings, withUnattributed } from '../parts/why';
import { DAY, dateOf, datesOf, LATEST, monthAfter, type Period, periodOf, thisMonth, today } from '../period';
import { href, WHY } from '../trail';
import { resultSize } from './why';

const MOST_DAYS = 1500;
const IDLE_DAY = { causes: [], cost_usd: 0, unattributed_cost_usd: 0, incomplete: false, lacks_side_calls: false };

const noonOf = (date: string) => new Date(`${date}T12:00`);
const dayName = (date: string) => day(noonOf(date));
const sessionsHref = (period: Period) => `#/?${new URLSearchParams([...datesOf(period), ['sort', 'cost']])}`;

export const spendingPath = (query: URLSearchParams): string => `v1/spending?${datesOf(periodOf(query))}`;

export function SpendingView({ query, spending }: { query: URLSearchParams; spending?: Spending }) {
  const period = periodOf(query);
  useKeptScroll('window');
  const choice = (name: string, address: string, isCurrent: boolean) => (
    <a key={name} href={`#/spending?${address}`} aria-current={isCurrent ? 'true' : undefined}>
      {name}
    </a>
  );
  return (
    <div class="spending">
      <header>
        <h1>{spending ? money(billOf(spending)) : 'Adding up…'}</h1>
        {spending && (
          <p class="muted">
            in <a href={sessionsHref(period)}>{counted(spending.sessions, 'session')}</a>
          </p>
        )}
        {period.month && <Months current={period.month} />}
        <nav class="segments" aria-label="Period">
          {choice('Month', `month=${period.month ?? thisMonth()}`, Boolean(period.month))}
          {Object.entries(LATEST).map(([days, name]) => choice(name, `days=${days}`, days === period.days))}
        </nav>
      </header>
      {spending?.sessions === 0 && <p class="empty card">No session worked in this period.</p>}
      {spending && spending.sessions > 0 && <Figures spending={spending} period={period} />}
    </div>
  );
}

function Months({ current }: { current: string }) {
  const beside = (step: number) => `#/spending?month=${monthAfter(current, step)}`;
  return (
    <div class="months">
      <b>{month(noonOf(`${current}-01`))}</b>
      <Pager noun="month" previous={beside(-1)} next={current < thisMonth() ? beside(1) : undefined} />
    </div>
  );
}

function Figures({ spending, period }: { spending: Spending; period: Period }) {
  const { costly_results: results, cache_misses: misses, titles } = spending;
  const finding = (key: string, session: string, name: string, cost: number) => (
    <li key={key}>
      <header>
        <a href={href(session, [WHY])}>{name}</a>
        <b class="figure">{usd(cost)}</b>
      </header>
      <p class="muted">{titles[session] ?? `Session ${shortId(session)}`}</p>
    </li>
  );
  return (
    <>
      {spending.incomplete && (
        <p class="note">
          A cost with <b>{TOO_LOW}</b> is too low: a model has no price, or calls are missing from the transcripts. Each
          session that is marked says which.
        </p>
      )}
      {spending.lacks_side_calls && (
        <p class="muted small">
          Side calls are missing in {counted(spending.sessions_lacking_side_calls, 'session')}. {SIDE_CALLS}
        </p>
      )}
      <Days costs={spending.days} period={period} />
      <div class="card">
        <Section name="Causes">
          <CauseBars causes={withUnattributed(spending.causes, spending.unattributed_cost_usd)} first={12} />
        </Section>
        <ContextSizes why={spending} />
        <ByToken costs={spending.token_costs} />
        {misses.length > 0 && (
          <Section name="Costliest cache misses">
            <Findings
              items={misses.map((miss) =>
                finding(miss.call, miss.session, `${missName(miss)}, ${tokens(miss.tokens)} tokens`, miss.cost_usd),
              )}
            />
          </Section>
        )}
      </div>
      <div class="card">
        <Savings savings={spending.savings} />
        <Comparisons comparisons={spending.comparisons} />
        {results.length > 0 && (
          <Section name="Costliest results" aside="For as long as they were in the context">
            <Findings
              items={results.map((result) => {
                const name = `${result.tool} ${result.subject ?? ''}`.trim();
                return finding(result.tool_call, result.session, `${name}: ${resultSize(result)}`, result.cost_usd);
              })}
            />
          </Section>
        )}
      </div>
    </>
  );
}

/** Every day of the period, those without a cost too. */
function everyDay(costs: DayCost[], since?: string, until?: string): DayCost[] {
  const known = new Map(costs.map((cost) => [cost.date, cost]));
  const last = until ? Date.parse(until) : Math.max(today(), Date.parse(costs.at(-1)?.date ?? '0'));
  const first = Math.max(last - MOST_DAYS * DAY, Date.parse(since ?? costs[0]?.date ?? dateOf(last)));
  return Array.from({ length: (last - first) / DAY + 1 }, (_, place) => dateOf(first + place * DAY)).map(
    (date) => known.get(date) ?? { date, ...IDLE_DAY },
  );
}

function layersOf({ causes, unattributed_cost_usd: unattributed }: DayCost): Layer[] {
  const byCause = Map.groupBy(withUnattributed(causes, unattributed), (part) => part.cause);
  return [...byCause].map(([cause, parts]) => ({ cause, size: sum(parts, (part) => part.cost_usd) }));
}

function Days({ costs, period: { since, until } }: { costs: DayCost[]; period: Period }) {
  const days = useMemo(() => everyDay(costs, since, until), [costs, since, until]);
  const bars = useMemo(() => days.map(layersOf), [days]);
  const [chosen, setChosen] = useKept<string | undefined>('day', undefined);
  const found = days.findIndex(({ date }) => date === (chosen ?? costs.at(-1)?.date));
  const selected = found < 0 ? days.length - 1 : found;
  const [first, last, shown] = [days[0], days.at(-1), days[selected]];
  if (!first || !last || !shown) return null;
  const describe = (bar: number, layer?: Layer) => {
    const cost = days[bar] ?? shown;
    return `${dayName(cost.date)}: ${layer ? `${usd(layer.size)} for ${sourceName(layer)}` : money(billOf(cost))}`;
  };
  const drawn = CAUSE_ORDER.filter((cause) => bars.some((bar) => bar.some((layer) => layer.cause === cause)));
  return (
    <div class="card wide">
      <Section name="By day and cause">
        <StackedBars
          label="Day"
          bars={bars}
          selected={selected}
          onSelect={(bar) => setChosen(days[bar]?.date)}
          format={usd}
          describe={describe}
          ends={[dayName(first.date), dayName(last.date)]}
        />
        <div class="layers">
          <p>
            <b>{describe(selected)}</b> ·{' '}
            <a href={sessionsHref({ since: shown.date, until: shown.date })}>Its sessions</a>
          </p>
          <ul class="keys">
            {drawn.map((cause) => (
              <li key={cause} class={`cause-${cause}`} title={CAUSES[cause].hint}>
                {CAUSES[cause].name} <b>{usd(bars[selected]?.find((layer) => layer.cause === cause)?.size ?? 0)}</b>
              </li>
            ))}
          </ul>
        </div>
      </Section>
    </div>
  );
}
