import { gain, roundDurationGain } from '../counters.ts';
import { dashboard, line } from '../dashboard.ts';
import { agentGain, agentPeak, described, NOT_MAIN, SEEN_LIVE } from '../gauges.ts';
import { UID } from '../links.ts';
import { COUNT, SECONDS } from '../panels/base.ts';
import { ranking, stat, warning } from '../panels/charts.ts';
import { graph } from '../panels/graph.ts';
import { COLUMN, type TablePlan, table } from '../panels/table.ts';
import { copyLabels, maxBy, orZero, series, sumBy } from '../promql.ts';
import { lookback, session, traces } from '../variables.ts';

const IN_SESSION = 'session_id="$session"';
const delivered = gain('messages', 'outcome="delivered"');
const lost = gain('messages', 'outcome="lost"');

const count = (title: string, description: string, gained: string): Parameters<typeof stat>[0] => ({
  title,
  description,
  unit: COUNT,
  expr: orZero(`sum${gained}`),
});

const messagesBetweenTypes = graph({
  title: 'Who messaged whom',
  description: 'Delivered messages between agent types. A node shows all that it received, from its own type too.',
  unit: 'messages',
  edges: { expr: delivered, source: 'from_type', target: 'to_type' },
});

const spawnsBetweenTypes = graph({
  title: 'Who spawned whom',
  description: 'Spawns between agent types. A node shows how often it was spawned, by its own type too.',
  unit: 'spawns',
  edges: { expr: gain('spawns'), source: 'parent_type', target: 'agent_type' },
});

const pairs = (title: string, description: string, messages: string): ReturnType<typeof table> =>
  table({
    title,
    description,
    empty: 'None in the range',
    labels: [
      { label: 'from_type', heading: 'From' },
      { label: 'to_type', heading: 'To' },
    ],
    values: [{ heading: 'Messages', unit: COUNT, expr: `topk(20, ${sumBy('from_type, to_type', messages)} > 0)` }],
  });

const roundsPerSpawn = ranking({
  title: 'Rounds per agent, by type',
  description: 'Rounds that ended in the range, divided by spawns in the range. Above 1, agents are woken again.',
  unit: COUNT,
  by: 'agent_type',
  expr: `${sumBy('agent_type', gain('rounds'))}\n/ (${sumBy('agent_type', gain('spawns'))} > 0)`,
});

const quantile = (share: number): string => `histogram_quantile(${share}, ${roundDurationGain()}) >= 0`;

const durations = table({
  title: 'How long rounds take',
  description: "Rounds that ended in the range, in all projects. Estimated from the histogram's buckets.",
  empty: 'No round ended',
  labels: [COLUMN.type],
  values: [
    { heading: '95th percentile', unit: SECONDS, expr: quantile(0.95) },
    { heading: 'Median', unit: SECONDS, expr: quantile(0.5) },
  ],
});

const toolFailures = table({
  title: 'Failed tool calls',
  description: 'The tools that fail most for each agent type, in all projects. An MCP tool counts under its server.',
  empty: 'None in the range',
  labels: [COLUMN.type, { label: 'tool', heading: 'Tool' }],
  values: [
    { heading: 'Failures', unit: COUNT, expr: `topk(20, ${sumBy('agent_type, tool', gain('tool_failures'))} > 0)` },
  ],
});

const topAgents = (heading: string, values: string, ...matchers: string[]): Pick<TablePlan, 'labels' | 'values'> => ({
  labels: [COLUMN.task, COLUMN.type, COLUMN.agent, COLUMN.session],
  values: [
    { heading, unit: COUNT, expr: `topk(20, ${described(values, 'task, agent_type, session_id', ...matchers)})` },
  ],
});

const mostRounds = table({
  title: 'Agents with the most rounds',
  description: `Rounds begun in the range. Click a session to draw it below. ${SEEN_LIVE}`,
  empty: 'No agent was seen live',
  ...topAgents('Rounds', agentGain('rounds'), NOT_MAIN),
});

const lostByAgent = table({
  title: 'Agents that lost messages',
  description: `Senders whose messages reached nobody in the range. ${SEEN_LIVE}`,
  empty: 'None in the range',
  ...topAgents('Lost', agentGain('lost_messages')),
});

// The same session in two stores is drawn once.
const agentsAsNodes = {
  unit: 'USD',
  expr: `topk by (id) (1, ${maxBy(
    'id, title, subtitle',
    copyLabels(described(agentPeak('cost_usd'), 'task, agent_type'), {
      id: 'agent_id',
      title: 'agent_type',
      subtitle: 'task',
    }),
  )})`,
};

const messagesBetweenAgents = graph({
  title: 'Who messaged whom in the session',
  description: `Delivered messages between single agents, and what each agent has cost. ${SEEN_LIVE}`,
  unit: 'messages',
  edges: {
    expr: maxBy('from, to', `max_over_time(${series('instance_messages', IN_SESSION)}[$__range])`),
    source: 'from',
    target: 'to',
  },
  nodes: agentsAsNodes,
});

const spawnsBetweenAgents = graph({
  title: 'Who spawned whom in the session',
  description: `Each agent under its parent, with its cost, and its rounds on the edge. ${SEEN_LIVE}`,
  unit: 'rounds',
  edges: {
    expr: maxBy('parent_id, agent_id', described(agentPeak('rounds'), 'parent_id', IN_SESSION, NOT_MAIN)),
    source: 'parent_id',
    target: 'agent_id',
  },
  nodes: agentsAsNodes,
});

export const messages = dashboard({
  uid: UID.messages,
  title: 'Messages between agents',
  description: 'Who messaged and spawned whom, between agent types and between the agents of one session.',
  from: 'now-24h',
  refresh: '5m',
  variables: [session, lookback, traces],
  layout: [
    line(
      4,
      stat(count('Delivered', 'Messages that reached their recipient.', delivered)),
      warning(count('Lost', 'Messages that reached nobody.', lost)),
      stat(count('Spawns', 'Agents started, at any depth.', gain('spawns'))),
      stat(count('Rounds', "Stretches of an agent's work that ended in the range.", gain('rounds'))),
    ),
    line(14, messagesBetweenTypes, spawnsBetweenTypes),
    line(
      8,
      pairs('Busiest pairs', 'The twenty pairs of agent types with the most delivered messages.', delivered),
      pairs('Lost messages', 'Messages that reached nobody. A recipient that nobody knows is (unknown).', lost),
      roundsPerSpawn,
    ),
    line(8, durations, toolFailures),
    'Single agents, as seen live',
    line(8, mostRounds, lostByAgent),
    'Session $session',
    line(16, messagesBetweenAgents, spawnsBetweenAgents),
  ],
});
