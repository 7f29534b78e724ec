// The Team dashboard's queries, in LogsQL. For each record id only the highest revision counts, and filters apply after
// that is found: an older revision may name another team or project.

/** The records' attributes, under the names that the queries give them. */
export const FIELD = {
  user: 'user',
  team: 'team',
  repository: 'claude_agent.repository',
  coding_agent: 'claude_agent.coding_agent',
  project: 'claude_agent.project',
  session: 'session.id',
  title: 'claude_agent.title',
  turn: 'claude_agent.turn',
  turn_start: 'claude_agent.turn_start',
  trace: 'trace_id',
  agent: 'claude_agent.id',
  agent_type: 'claude_agent.agent_type',
  version: 'claude_agent.definition_version',
  model: 'gen_ai.request.model',
  status: 'claude_agent.status',
  calls: 'claude_agent.calls',
  cost: 'claude_agent.cost_usd',
  incomplete: 'claude_agent.cost_incomplete',
  time: '_time',
};

type Field = keyof typeof FIELD;

/** Each is a variable of the dashboard too. */
export const FILTERS = ['user', 'team', 'repository', 'coding_agent'] as const satisfies Field[];

export const RECORDS = 'event_name:=claude_agent.usage';

const ID = 'claude_agent.record_id';
const REVISION = 'claude_agent.revision';
const REVISION_ID = 'claude_agent.revision_id';
const REPLACES = 'claude_agent.replaces';
const KIND = 'claude_agent.kind';
const WITHDRAWS = 'claude_agent.withdraws';
const CAUSE = 'claude_agent.cause_cost_usd.';
const CAUSES = [
  'output',
  'setup',
  'answers',
  'tools',
  'prompts',
  'reminders',
  'compaction',
  'cache_miss',
  'fees',
  'unknown',
  'unattributed',
];

/** The data source returns 10,000 rows at most, which the splits share. */
const MOST_OF_A_SPLIT = 2000;
const MOST_SESSIONS = 100;

// Midnight in the browser's time zone, on the range's first day and on the first of its last month. They go through
// fields, since a time that stands in `math` itself crashes a cluster of VictoriaLogs 1.52.
const FIRST_DAY = 'format "${__from:date:YYYY-MM-DD}T00:00:00${__from:date:Z}" as first_day';
const LAST_MONTH = 'format "${__to:date:YYYY-MM}-01T00:00:00${__from:date:Z}" as last_month';

const pipes = (...steps: string[]): string => steps.join('\n| ');

const CHOSEN = FILTERS.map((field) => `${FIELD[field]}:in($${field})`).join(' ');

/** Gives the fields their short names, and the causes theirs. */
function renamed(fields: string[]): string {
  const names = fields.map((field) => [FIELD[field as Field] ?? `${CAUSE}${field}`, field]);
  return `rename ${names.flatMap(([long, short]) => (long === short ? [] : `${long} as ${short}`)).join(', ')}`;
}

/** Most records lack most causes, and the condition skips those quickly. */
const sums = (figures: string[]): string =>
  figures.map((figure) => `sum(${figure}) if (${figure}:*) as ${figure}`).join(', ');

/** No later revision names it as replaced. Of most ids, that leaves one row. */
const UNREPLACED = `!${REVISION_ID}:in(${RECORDS} ${REPLACES}:* | uniq by (${REPLACES}))`;

/** Leaves out the many withdrawals of remainders that nobody has sent. */
const MATTERS = `(!${WITHDRAWS}:=remainder or ${ID}:in(${RECORDS} ${KIND}:=remainder | uniq by (${ID})))`;

/**
 * The ids that still have several rows, as after a retry or a reinstall. Only they need the slow comparison of
 * revisions. In the latest hours, a second row may be on its way. One thread counts, since merging counts is slow too.
 */
const REPEATED = `(_time:6h or ${ID}:in(options(concurrency=1) ${RECORDS} ${MATTERS} ${UNREPLACED} | uniq by (${ID}) with hits | filter hits:>1 | keep ${ID}))`;

/**
 * The chosen records' `figures`, added up by `names`. `prepare` makes those fields. It is all one pass, since a
 * `union` would look for the repeated ids again: a repeated id is a group of its own, whose highest revision then
 * overwrites the group's fields, and other records are added up at once.
 */
function summed(prepare: string[], names: string[], figures: string[]): string[] {
  const fields = ['unchosen', ...names, ...figures].join(', ');
  return [
    `${RECORDS} (${CHOSEN} ${KIND}:in(turn, round, remainder) or ${REPEATED}) ${UNREPLACED}`,
    `format if ${REPEATED} "<${ID}>" as id`,
    `format if (!(${CHOSEN})) 1 as unchosen`,
    ...prepare,
    ...names.map((name) => `copy ${name} as group.${name} | format if (id:*) "" as group.${name}`),
    `stats by (id, ${names.map((name) => `group.${name}`).join(', ')}) ${sums(figures)}, row_max(${REVISION}, ${fields}) if (id:*) as row`,
    'rename group.* as *',
    `unpack_json if (id:*) from row fields (${fields})`,
    'filter unchosen:""',
    `stats by (${names.join(', ')}) ${sums(figures)}`,
  ];
}

/** The chosen records of the session or agent type that the variable of that name holds. */
function only(variable: Field, fields: Field[]): string {
  const chosen = `${FIELD[variable]}:in($${variable}) ${CHOSEN}`;
  return [
    `${RECORDS} ${ID}:in(${RECORDS} ${chosen} | keep ${ID})`,
    `format if (!(${chosen})) 1 as unchosen`,
    renamed(fields),
    `stats by (${ID}) ${['unchosen', ...fields].map((field) => `field_max(${REVISION}, ${field}) as ${field}`).join(', ')}`,
    'filter unchosen:""',
  ].join(' | ');
}

const orNone = (field: string): string => `format if (${field}:"") "(none)" as ${field}`;

const SPLITS = ['day', 'user', 'team', 'repository', 'project', 'session'];

/** Rows of `split`, `name` and `cost`. Six panels share them, since each query must find the revisions anew. */
export const whoAndWhen = pipes(
  ...summed(
    [
      renamed(['time', 'repository', 'project', 'session', 'title', 'cost']),
      `format if (${FIELD.incomplete}:=true) 1 as incomplete`,
      FIRST_DAY,
      'math floor((time - first_day) / 1d) as day',
    ],
    [...SPLITS, 'title'],
    ['cost', 'incomplete'],
  ),
  'filter cost:>0 or incomplete:>0',
  ...['user', 'team'].map(orNone),
  `format '${JSON.stringify(SPLITS)}' as split`,
  'unroll split',
  ...SPLITS.map((split) => `format if (split:=${split}) "<${split}>" as name`),
  'format if (!split:in(user, session)) "" as team',
  ...['user', 'project', 'title'].map((field) => `format if (!split:=session) "" as ${field}`),
  'stats by (split, name, user, team, project, title) sum(cost) as cost, sum(incomplete) as incomplete',
  `sort by (cost desc) partition by (split) limit ${MOST_OF_A_SPLIT} rank as place`,
  `filter !split:=session or place:<=${MOST_SESSIONS}`,
  FIRST_DAY,
  LAST_MONTH,
  // These mean something only for a day, whose name is its number.
  'math (first_day + name * 1d) / 1ms as start, start + 1d / 1ms - 1 as end, start - last_month / 1ms as into_month',
  'format if (into_month:>=0) "<cost>" as month',
  'format "$budget" as budget',
  'math (incomplete default 0) as incomplete, (month default 0) as month, month / budget as budget_used',
  'sort by (cost desc)',
);

const part = (split: string, name: string, cost: string): string =>
  `{"split":"${split}","name":${name},"cost":"<${cost}>"}`;
const PARTS = [
  part('model', '<q:model>', 'cost'),
  part('agent_type', '<q:agent_type>', 'cost'),
  ...CAUSES.map((cause) => part('cause', `"${cause}"`, cause)),
];

/** Rows of the same shape, by model, agent type and cause. */
export const onWhat = pipes(
  ...summed([renamed(['model', 'agent_type', 'cost', ...CAUSES])], ['model', 'agent_type'], ['cost', ...CAUSES]),
  `format '[${PARTS.join(',')}]' as part`,
  'unroll part',
  'unpack_json from part',
  'filter cost:>0',
  'stats by (split, name) sum(cost) as cost',
  'sort by (cost desc)',
);

export const turnsOfSession = pipes(
  only('session', ['turn', 'turn_start', 'trace', 'agent', 'cost', 'calls']),
  'format if (turn:"") "(unattributed)" as turn',
  'stats by (turn, turn_start, trace) sum(cost) as cost, sum(calls) as calls, count_uniq(agent) as agents',
  'sort by (cost desc)',
);

export const versionsOfAgentType = pipes(
  only('agent_type', ['time', 'session', 'agent', 'version', 'status', 'cost', 'calls']),
  'format if (version:"") "(unknown)" as version',
  'stats by (version, session, agent) sum(cost) as cost, sum(calls) as calls, count() if (status:=failed) as failures, min(time) as time',
  'stats by (version) min(time) as first_run, max(time) as last_run, count() as runs, count() if (failures:>0) as failed, avg(calls) as calls, median(cost) as median, quantile(0.95, cost) as p95, sum(cost) as cost',
  'math failed / runs as failed, first_run / 1ms as first_run, last_run / 1ms as last_run',
  'sort by (first_run)',
);
