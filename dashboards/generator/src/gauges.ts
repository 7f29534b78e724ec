// Queries over the gauges of single agents and sessions. Two stores can hold the same agent, so joins name the store.
import { maxBy, PROJECT, series, setLabel } from './promql.ts';

export const AGENT = 'store_id, agent_id';
export const SESSION = 'store_id, session_id, project_name';
export const NOT_MAIN = 'agent_type!="(main)"';

/** Goes in the description of each panel that adds up these gauges over a range. */
export const SEEN_LIVE = 'Covers only what `serve` saw live.';

export const agentNow = (gauge: string): string => maxBy(AGENT, series(`instance_${gauge}`));

export const agentPeak = (gauge: string): string =>
  maxBy(AGENT, `max_over_time(${series(`instance_${gauge}`)}[$__range])`);

export const sessionNow = (gauge: string): string => maxBy(SESSION, series(`session_${gauge}`, PROJECT));

/** A session's highest value in each step, so that a short burst shows at any zoom. */
export const sessionPeakPerStep = (gauge: string): string =>
  maxBy(SESSION, `max_over_time(${series(`session_${gauge}`, PROJECT)}[$__interval])`);

export const agentGain = (gauge: string): string =>
  growth(AGENT, series(`instance_${gauge}`), series(`instance_history_${gauge}`));

export const agentSpend = agentGain('cost_usd');

export const sessionSpend = growth(
  `${SESSION}, user`,
  series('session_cost_usd', PROJECT),
  series('session_history_cost_usd', PROJECT),
);

/** One series of value 1 for each agent of the chosen projects in the range, with its labels. */
export const agents = (...matchers: string[]): string => newest(AGENT, series('instance_info', PROJECT, ...matchers));

/** Adds an agent's labels to its values, and drops the agents that do not match. */
export const described = (values: string, labels: string, ...matchers: string[]): string =>
  `(${values}\n* on (${AGENT}) group_left (${labels}) ${agents(...matchers)})`;

/** Adds `trace_id` to the agents that have a trace. */
export const traced = (values: string): string =>
  withLabels(values, AGENT, 'trace_id', newest(AGENT, series('instance_trace_info')));

/** Adds `title` and `branch` to the sessions of exporters with `--content titles`. */
export const titled = (values: string): string =>
  withLabels(values, SESSION, 'title, branch', newest(SESSION, series('session_info', PROJECT)));

export const agentsNoted = (values: string): string => noted(values, AGENT, series('instance_cost_incomplete'));

export const sessionsNoted = (values: string): string =>
  noted(values, SESSION, series('session_cost_incomplete', PROJECT));

/** Adds `note` to the costs that are known to be too low. */
function noted(costs: string, identity: string, gauge: string): string {
  const incomplete = `${maxBy(identity, `last_over_time(${gauge}[$__range])`)} == 1`;
  return withLabels(costs, identity, 'note', setLabel(incomplete, 'note', 'Cost is incomplete'));
}

/** Copies labels from series of value 1, and keeps the values that have no such series. */
const withLabels = (values: string, identity: string, labels: string, info: string): string =>
  `(${values}\n* on (${identity}) group_left (${labels}) ${info}\nor on (${identity}) ${values})`;

/** What a gauge that only grows gained in the range. `history` is its part from before its store began. */
function growth(labels: string, gauge: string, history: string): string {
  const peak = (window: string, of = gauge): string => maxBy(labels, `max_over_time(${of}${window})`);
  const starts = [peak('[$lookback] offset $__range'), peak('[$__range]', history), `0 * ${peak('[$__range]')}`];
  return `(${peak('[$__range]')} - (\n  ${starts.join('\n  or ')}\n) > 0)`;
}

/** An info series' labels can change. Takes the newest if it is still reported, or else the one reported for longest. */
const newest = (identity: string, info: string): string =>
  `(topk by (${identity}) (1, timestamp(${info}) or count_over_time(${info}[$__range])) > bool 0)`;
