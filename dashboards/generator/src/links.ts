// Where a click on a table's cell leads.

export interface Link {
  title: string;
  url: string;
}

export const UID = {
  causes: 'claude-agents-causes',
  cost: 'claude-agents-cost',
  messages: 'claude-agents-messages',
  running: 'claude-agents-running',
  team: 'claude-agents-team',
};

const CELL = '${__value.raw:percentencode}';
// In milliseconds. Explore takes date math only if it holds `now`.
const DASHBOARD_RANGE = { from: '${__from}', to: '${__to}' };

// With no query type, both Tempo and Jaeger take the query for a trace id.
export const toTrace = explore('Open the trace', { query: CELL });

// By default Tempo returns 20 traces with 3 spans of each.
const MOST_TRACES = 500;
/** The most that Tempo allows by default. */
const MOST_SPANS_OF_A_TRACE = 100;

export const toRounds = [
  explore('Find its rounds in Tempo', {
    queryType: 'traceql',
    query: `{ span.claude_agent.id = "${CELL}" && span.claude_agent.kind = "round" }`,
    tableType: 'spans',
    limit: MOST_TRACES,
    spss: MOST_SPANS_OF_A_TRACE,
  }),
  inJaeger('Find its rounds in Jaeger', 'claude-agents'),
  // There each agent type is a service.
  inJaeger('Find its rounds in Jaeger (sent with --readable-span-names)', '${__data.fields.agent_type:percentencode}'),
];

export const toSession = dashboard('Show who spawned and messaged whom', UID.messages, 'session', [
  'user',
  'project',
  'exporter',
]);

export const toUser = dashboard('Show cost per agent', UID.cost, 'user', ['project']);

export const toExporter = dashboard('Show cost per agent', UID.cost, 'exporter', ['project']);

function dashboard(title: string, uid: string, chosen: string, kept: string[]): Link {
  const variables = ['datasource', ...kept].map((name) => `\${${name}:queryparam}`);
  return { title, url: `/d/${uid}?\${__url_time_range}&${variables.join('&')}&var-${chosen}=${CELL}` };
}

function inJaeger(title: string, service: string): Link {
  const tags = `claude_agent.id="${CELL}" claude_agent.kind=round`;
  return explore(title, { queryType: 'search', service, tags, limit: MOST_TRACES });
}

function explore(title: string, query: Record<string, string | number>): Link {
  const pane = {
    datasource: '${traces:percentencode}',
    queries: [{ refId: 'A', ...query }],
    range: DASHBOARD_RANGE,
  };
  // Grafana fills in the variables, so they stay as they are and only the text between them is encoded.
  const parts = JSON.stringify({ trace: pane }).split(/(\$\{[^}]+\})/);
  const panes = parts.map((part, index) => (index % 2 ? part : encodeURIComponent(part))).join('');
  return { title, url: `/explore?schemaVersion=1&panes=${panes}` };
}
