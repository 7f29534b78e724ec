// What filled a conversation's context: a bar for each call, stacked by cause.

import { CAUSES, MISS_REASONS, sourceName } from '@common/causes';
import { exact, tokens } from '@common/format';
import type { CallContext, ContextLayer } from '@common/types';
import { useMemo } from 'preact/hooks';
import { request, sessionPath, useLoader, useThrottled } from '../api';
import { useHere } from '../context';
import { clock, usd } from '../format';
import { useKept } from '../kept';
import { type Party, sum, type Work, worksOf } from '../model';
import { Section } from './blocks';
import { IconButton } from './icons';
import { coloursOf, keyOf, StackedBars } from './stacked-bars';
import { ToolCallById } from './tool';

/** A longer conversation is shown a part at a time. */
const MOST_BARS = 300;
/** The usage of the latest calls can still change, so they are asked for again. */
const UNSETTLED = 2;
/** In milliseconds. Each answer goes over the whole conversation, so a long one is asked for less often. */
const REFRESH_PER_CALL = 0.5;
const MOST_NEW_RESULTS = 3;

interface Part {
  /** How many calls come before these. */
  offset: number;
  calls: CallContext[];
}

/** The calls that end at `end`, or else the latest. Of those, only the ones that are new are fetched. */
function usePart(of: Party | Work, total: number, end?: number) {
  const subject = { main: 'agents/main', agent: `agents/${encodeURIComponent(of.id)}` }[of.kind as string];
  const path = `${sessionPath(useHere().session.main.id)}/${subject ?? `work/${of.id}`}/context`;
  const last = end ?? total;
  const state = [last, of.kind === 'main' ? of.main.cost_usd : of.cost_usd].join();
  const version = useThrottled(state, total * REFRESH_PER_CALL);
  return useLoader<Part>(`${path}#${end}`, end ?? version, async (signal, earlier) => {
    const offset = Math.max(0, last - MOST_BARS);
    const isUseful = earlier && earlier.offset <= offset && earlier.offset + earlier.calls.length <= last;
    const kept = isUseful ? earlier.calls.slice(offset - earlier.offset, -UNSETTLED) : [];
    const query = `offset=${offset + kept.length}&limit=${last - offset - kept.length}`;
    return { offset, calls: [...kept, ...(await (await request(`${path}?${query}`, { signal })).json())] };
  });
}

export function ContextChart({ of, name = 'Context' }: { of: Party | Work; name?: string }) {
  const total = of.kind === 'turn' || of.kind === 'round' ? of.calls : sum(worksOf(of), (work) => work.calls);
  const [end, setEnd] = useKept<number | undefined>('last call', undefined);
  const { data, trouble } = usePart(of, total, end);
  if (total === 0) return null;
  const last = end ?? total;
  const pager = total > MOST_BARS && (
    <span class="pager">
      <IconButton icon="left" label="Earlier calls" onClick={() => setEnd(Math.max(MOST_BARS, last - MOST_BARS))} />
      <IconButton
        icon="right"
        label="Later calls"
        onClick={() => setEnd(last + MOST_BARS < total ? last + MOST_BARS : undefined)}
      />
    </span>
  );
  return (
    <Section name={name} aside={pager || 'Tokens that each call read'}>
      {data?.calls.length ? <Chart part={data} /> : <p class="chart-room muted">{trouble?.why ?? 'Reading…'}</p>}
    </Section>
  );
}

/** A compaction's own call has no layers. */
const layersOf = ({ layers, compaction, context_tokens }: CallContext): ContextLayer[] =>
  compaction ? [{ cause: 'compaction', detail: null, tokens: context_tokens, tool_call: null }] : layers;

function Chart({ part: { offset, calls } }: { part: Part }) {
  const [chosen, setChosen] = useKept<{ call?: string; result?: string | null }>('chosen call', {});
  const bars = useMemo(() => calls.map((call) => layersOf(call).map((one) => ({ ...one, size: one.tokens }))), [calls]);
  const colours = useMemo(() => coloursOf(bars), [bars]);
  // Without a choice, the chart follows the latest call.
  const found = calls.findIndex(({ call }) => call === chosen.call);
  const selected = found < 0 ? calls.length - 1 : found;
  const choose = (bar: number, result?: string | null) => setChosen({ call: calls[bar]?.call ?? '', result });
  const nameOf = (bar: number) => `Call ${exact(offset + bar + 1)}`;
  const describe = (bar: number, layer?: ContextLayer) =>
    `${nameOf(bar)}: ${tokens(layer?.tokens ?? calls[bar]?.context_tokens ?? 0)} ${layer ? `of ${sourceName(layer)}` : 'tokens'}`;
  const events = calls.flatMap(({ miss, after_compaction: isCompacted }, bar) => [
    ...(miss ? [{ bar, kind: 'miss', name: `Cache miss at ${nameOf(bar).toLowerCase()}` }] : []),
    ...(isCompacted ? [{ bar, kind: 'compacted', name: `Compacted before ${nameOf(bar).toLowerCase()}` }] : []),
  ]);
  const call = calls[selected];
  return (
    <>
      <StackedBars
        label="Call"
        bars={bars}
        selected={selected}
        onSelect={(bar, layer) => choose(bar, layer?.tool_call)}
        format={tokens}
        describe={describe}
        ends={[nameOf(0), exact(offset + calls.length)]}
        marks={(left) => events.map(({ bar, kind, name }) => <i key={name} class={kind} style={{ left: left(bar) }} />)}
      />
      {events.length > 0 && (
        <p class="events">
          {events.map(({ bar, kind, name }) => (
            <button key={name} type="button" class={kind} onClick={() => choose(bar)}>
              {name}
            </button>
          ))}
        </p>
      )}
      {call && (
        <Layers call={call} name={nameOf(selected)} colours={colours} open={(result) => choose(selected, result)} />
      )}
      {found >= 0 && chosen.result && <ToolCallById key={chosen.result} id={chosen.result} open />}
    </>
  );
}

interface LayersProps {
  call: CallContext;
  name: string;
  colours: Map<string, string>;
  open: (result: string) => void;
}

function Layers({ call, name, colours, open }: LayersProps) {
  const entry = (layer: ContextLayer, text: string, hint: string) => {
    const { cause, tool_call: result } = layer;
    if (layer.tokens === 0) return null;
    return (
      <li key={`${text}/${result}`} class={colours.get(keyOf(layer))} title={CAUSES[cause].hint}>
        {result ? (
          <button type="button" title={hint} onClick={() => open(result)}>
            {text}
          </button>
        ) : (
          text
        )}{' '}
        <b>{tokens(layer.tokens)}</b>
      </li>
    );
  };
  const largestFirst = layersOf(call).toSorted((one, other) => other.tokens - one.tokens);
  return (
    <div class="layers">
      <p>
        <b>{name}</b>
        <span class="muted">
          {' '}
          at {clock(Date.parse(call.time))} read {tokens(call.context_tokens)} tokens, and cost {usd(call.cost_usd)}
        </span>
      </p>
      {call.miss && (
        <p class="note failed">
          It missed the cache, since {MISS_REASONS[call.miss]}. That cost {usd(call.miss_cost_usd)} more.
        </p>
      )}
      <ul class="keys">
        {largestFirst.map((layer) => entry(layer, sourceName(layer), 'Open the largest of these results'))}
        {call.new_results
          .slice(0, MOST_NEW_RESULTS)
          .map((result) => entry(result, `New in this call: ${result.detail}`, 'Open this result'))}
      </ul>
    </div>
  );
}
