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

// With no query type, both Tempo and Jaeger take the query for a trace id.
export const toTrace = explore('Open the trace', { query: CELL });

// Tempo refuses to search over 168 hours, and by default returns 20 traces with 3 spans of each.
const LAST_WEEK = '${__to:date:iso}||-167h';
const MOST_TRACES = 500;
/** The most that Tempo allows by default. */
const MOST_SPANS_OF_A_TRACE = 100;

export const toRounds = [
  explore(
    "Find its rounds in Tempo (the range's last week)",
    {
      queryType: 'traceql',
      query: `{ span.claude_agent.id = "${CELL}" && span.claude_agent.kind = "round" }`,
      tableType: 'spans',
      limit: MOST_TRACES,
      spss: MOST_SPANS_OF_A_TRACE,
    },
    LAST_WEEK,
  ),
  explore('Find its rounds in Jaeger', {
    queryType: 'search',
    service: 'claude-agents',
    tags: `claude_agent.id="${CELL}" claude_agent.kind=round`,
    limit: MOST_TRACES,
  }),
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

function explore(title: string, query: Record<string, string | number>, from = '${__from}'): Link {
  const pane = {
    datasource: '${traces:percentencode}',
    queries: [{ refId: 'A', ...query }],
    range: { from, to: '${__to}' },
  };
  // Grafana fills in the variables, so they stay as they are and only the text between them is encoded.
  const parts = JSON.stringify({ trace: pane }).split(/(\$\{[^}]+\})/);
  const panes = parts.map((part, index) => (index % 2 ? part : encodeURIComponent(part))).join('');
  return { title, url: `/explore?schemaVersion=1&panes=${panes}` };
}
