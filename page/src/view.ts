// Generated from docs/view.schema.json by `npm run types`. Do not edit.

/**
 * What a part of a call's cost paid for.
 */
export type Cause =
  'output' | 'setup' | 'answers' | 'tools' | 'prompts' | 'reminders' | 'compaction' | 'cache_miss' | 'fees' | 'unknown';
/**
 * Why tokens that had been cached were not read from the cache.
 */
export type MissReason = 'model' | 'idle' | 'tools' | 'system' | 'messages' | 'changed';
export type Origin = 'builtin' | 'plugin' | 'project' | 'user' | 'custom';
export type Status = 'running' | 'completed' | 'failed' | 'stopped' | 'abandoned';
export type Trigger =
  'prompt' | 'spawn' | 'message' | 'resume' | 'notification' | 'schedule' | 'compaction' | 'warmup' | 'continuation';
export type ReceivedKind = 'prompt' | 'message' | 'report';
export type SearchedField = 'title' | 'project' | 'branch' | 'prompt' | 'task' | 'agent_type' | 'id';
export type SavingKind = 'hour_cache' | 'five_minute_cache' | 'fresh_session' | 'cheaper_model' | 'less_setup';
export type BackgroundState = 'running' | 'ended' | 'unknown';
export type ToolOutcome = 'ok' | 'error';

/**
 * Each kind of document that the view has.
 */
export interface View {
  call_context: CallContext;
  changes: Changes;
  currency: Currency;
  excerpt: Excerpt;
  family: Family;
  health: Health;
  received: Received;
  session_list: SessionList;
  spending: Spending;
  tool_call_details: ToolCallDetails;
  why: Why;
  work_details: WorkDetails;
}
export interface CallContext {
  /**
   * It is the first call after a compaction.
   */
  after_compaction: boolean;
  /**
   * Sixteen hex digits.
   */
  call: string;
  /**
   * It is the call that compacted the conversation.
   */
  compaction: boolean;
  context_tokens: number;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * But for rounding, they add up to `context_tokens`. Empty for a compaction's own call.
   */
  layers: ContextLayer[];
  miss: MissReason | null;
  /**
   * What the miss cost beyond the cache-read rate.
   */
  miss_cost_usd: number;
  /**
   * The tools' results that this call was the first to read.
   */
  new_results: ContextLayer[];
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  time: string;
  /**
   * The turn or round that it lies in.
   */
  work: string;
}
export interface ContextLayer {
  cause: Cause;
  detail: string | null;
  tokens: number;
  /**
   * For a layer of results, the tool call that made the largest of them.
   */
  tool_call: string | null;
}
export interface Changes {
  /**
   * By path.
   */
  files: ChangedFile[];
  /**
   * Why an edit could not be read, if one could not.
   */
  missing: string | null;
}
export interface ChangedFile {
  /**
   * Oldest first.
   */
  changes: Change[];
  /**
   * The session made the file.
   */
  created: boolean;
  /**
   * From the session's folder, if the file lies within it.
   */
  path: string;
}
/**
 * One tool call that succeeded in changing a file. Its details have the diff.
 */
export interface Change {
  added_lines: number;
  /**
   * An agent's id, or `main`.
   */
  by: string;
  removed_lines: number;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  time: string;
  /**
   * Sixteen hex digits.
   */
  tool_call: string;
  /**
   * The turn or round that made it.
   */
  work: string;
}
export interface Currency {
  /**
   * Such as `EUR`.
   */
  code: string;
  /**
   * What one dollar is worth in this currency.
   */
  rate: number;
  /**
   * What stands before an amount, such as `€` or `CHF `.
   */
  symbol: string;
}
/**
 * The start of a turn's or round's opening, or of a message.
 */
export interface Excerpt {
  /**
   * Why it could not be read, if it could not.
   */
  missing: string | null;
  text: string | null;
}
/**
 * A session, with the sessions that share history, an agent or a message with it.
 */
export interface Family {
  /**
   * A parent comes before its children.
   */
  agents: Agent[];
  /**
   * Oldest first.
   */
  messages: Message[];
  sessions: Session[];
  /**
   * Oldest first.
   */
  turns: Turn[];
  /**
   * The models that were used and have no price.
   */
  unpriced_models: string[];
  /**
   * Ask with it next time, to get only what has changed since.
   */
  version: number;
  /**
   * If false, `turns`, `agents`, each agent's `rounds` and `messages` hold only the items that are new or have
   * changed. Each replaces the item with the same id. The other lists are always whole.
   */
  whole: boolean;
  workflows: Workflow[];
}
/**
 * One execution of a subagent.
 */
export interface Agent {
  /**
   * Its transcript is absent. It is known only from what its parent was told, and its calls are not counted.
   */
  absent: boolean;
  /**
   * Rounds of agents whose transcripts are absent.
   */
  absent_rounds: number;
  /**
   * It, or something that it started, is running.
   */
  busy: boolean;
  calls: number;
  context_tokens: number;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * 1 for the main conversation's own agents.
   */
  depth: number;
  /**
   * Its task, in a few words.
   */
  description: string | null;
  id: string;
  /**
   * The cost is known to be too low: a model has no price, a call is partial, or an agent's transcript is absent.
   */
  incomplete: boolean;
  /**
   * Of its latest call.
   */
  model: string | null;
  /**
   * The name that others address it by.
   */
  name: string | null;
  origin: Origin;
  /**
   * An agent's id, or `main`.
   */
  parent: string;
  /**
   * Calls whose final usage never reached the transcript.
   */
  partial_calls: number;
  phase: string | null;
  rounds: Round[];
  session: string;
  /**
   * That of its last round.
   */
  status: 'running' | 'completed' | 'failed' | 'stopped' | 'abandoned';
  stop_requested: boolean;
  tokens: Tokens;
  /**
   * How often it called each tool.
   */
  tools: {
    [k: string]: number;
  };
  /**
   * Its own cost and that of all that it started.
   */
  tree_cost_usd: number;
  /**
   * `tree_cost_usd` is known to be too low.
   */
  tree_incomplete: boolean;
  type: string;
  /**
   * Tokens of models without a price.
   */
  unpriced_tokens: number;
  workflow: string | null;
  /**
   * The id of its workflow's run.
   */
  workflow_run: string | null;
}
/**
 * One stretch of an agent's work, from its spawn or from the message that woke it.
 */
export interface Round {
  /**
   * Rounds of agents whose transcripts are absent.
   */
  absent_rounds: number;
  /**
   * It ended because it had used all the turns that it was allowed.
   */
  at_turn_limit: boolean;
  /**
   * It, or something that it started, is running.
   */
  busy: boolean;
  calls: number;
  /**
   * It will never change again.
   */
  closed: boolean;
  /**
   * The size of its last call's input.
   */
  context_tokens: number;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * Null while it runs.
   */
  end: string | null;
  /**
   * Sixteen hex digits.
   */
  id: string;
  /**
   * The cost is known to be too low: a model has no price, a call is partial, or an agent's transcript is absent.
   */
  incomplete: boolean;
  /**
   * Its own last sign of life.
   */
  last_active: string;
  /**
   * Of its last call.
   */
  model: string | null;
  number: number;
  /**
   * The turn or round within whose tree it lies.
   */
  parent: string;
  /**
   * Calls whose final usage never reached the transcript.
   */
  partial_calls: number;
  /**
   * The spans of a minute or more without a call, such as a wait for a permission or for a long command.
   */
  pauses: Stretch[];
  /**
   * The tool calls that have no result.
   */
  pending_tool_calls: number;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string;
  /**
   * An agent's id, or `main`.
   */
  started_by: string;
  status: Status;
  /**
   * It is running, and has been ordered to stop.
   */
  stop_requested: boolean;
  /**
   * When it worked, without the waits between.
   */
  stretches: Stretch[];
  tokens: Tokens;
  /**
   * The tool call that started it.
   */
  tool_call: string | null;
  tool_calls: number;
  /**
   * Its own cost and that of all that it started.
   */
  tree_cost_usd: number;
  /**
   * `tree_cost_usd` is known to be too low.
   */
  tree_incomplete: boolean;
  /**
   * The last sign of life in it or in anything that it started.
   */
  tree_last_active: string;
  trigger: Trigger;
  /**
   * Sixteen hex digits.
   */
  turn: string;
  /**
   * Tokens of models without a price.
   */
  unpriced_tokens: number;
}
export interface Stretch {
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  end: string;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string;
}
/**
 * Token counts. `input` leaves out the cache.
 */
export interface Tokens {
  cache_read: number;
  cache_write: number;
  input: number;
  output: number;
}
/**
 * One SendMessage, delivered or lost.
 */
export interface Message {
  /**
   * The id or name that the sender gave. Null if it wrote to the main conversation.
   */
  address: string | null;
  delivered: boolean;
  /**
   * An agent's id, or `main`.
   */
  from: string;
  /**
   * That of its tool call.
   */
  id: string;
  /**
   * Sixteen hex digits.
   */
  received_in: string | null;
  /**
   * A turn or a round.
   */
  sent_in: string;
  session: string;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  time: string;
  /**
   * Null if it names nobody known.
   */
  to: string | null;
  /**
   * Set if it went to the main conversation of another session.
   */
  to_session: string | null;
}
export interface Session {
  agents: Figures;
  /**
   * Its main conversation or one of its agents is running.
   */
  busy: boolean;
  /**
   * They add up to `cost_usd`.
   */
  causes: CauseCost[];
  /**
   * Of its main conversation and its agents.
   */
  cost_usd: number;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  end: string | null;
  id: string;
  /**
   * The sum of `cost_usd` and `unattributed_cost_usd` is known to be too low.
   */
  incomplete: boolean;
  /**
   * The agent types that it was offered, used or not.
   */
  installed: Definition[];
  main: Figures;
  project: string;
  /**
   * Its agents that are at work, or wait for work that they started.
   */
  running_agents: number;
  /**
   * Claude Code has written its own total, which it does when the session is left.
   */
  settled: boolean;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string | null;
  /**
   * The name that the user gave it, or else the one that Claude Code made up.
   */
  title: string | null;
  /**
   * What Claude Code counted for it beyond the calls in its transcripts.
   */
  unattributed_cost_usd: number;
}
/**
 * What some calls add up to.
 */
export interface Figures {
  /**
   * Rounds of agents whose transcripts are absent.
   */
  absent_rounds: number;
  calls: number;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * The cost is known to be too low: a model has no price, a call is partial, or an agent's transcript is absent.
   */
  incomplete: boolean;
  /**
   * Calls whose final usage never reached the transcript.
   */
  partial_calls: number;
  tokens: Tokens;
  /**
   * Tokens of models without a price.
   */
  unpriced_tokens: number;
}
/**
 * What one cause cost. The causes of anything add up to its `cost_usd`.
 */
export interface CauseCost {
  cause: Cause;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * For `tools`, the tool or its MCP server. For `cache_miss`, the reason.
   */
  detail: string | null;
}
export interface Definition {
  origin: Origin;
  type: string;
}
/**
 * One prompt and all that it sets off. Its own figures are the main conversation's.
 */
export interface Turn {
  /**
   * Rounds of agents whose transcripts are absent.
   */
  absent_rounds: number;
  /**
   * It ended because it had used all the turns that it was allowed.
   */
  at_turn_limit: boolean;
  /**
   * It, or something that it started, is running.
   */
  busy: boolean;
  calls: number;
  /**
   * It will never change again.
   */
  closed: boolean;
  /**
   * The size of its last call's input.
   */
  context_tokens: number;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * When all that it set off had ended. Null while any of it runs.
   */
  end: string | null;
  /**
   * Sixteen hex digits.
   */
  id: string;
  /**
   * The cost is known to be too low: a model has no price, a call is partial, or an agent's transcript is absent.
   */
  incomplete: boolean;
  /**
   * Its own last sign of life.
   */
  last_active: string;
  /**
   * The status of the main conversation alone.
   */
  main_status: 'running' | 'completed' | 'failed' | 'stopped' | 'abandoned';
  /**
   * Of its last call.
   */
  model: string | null;
  number: number;
  /**
   * Calls whose final usage never reached the transcript.
   */
  partial_calls: number;
  /**
   * The spans of a minute or more without a call, such as a wait for a permission or for a long command.
   */
  pauses: Stretch[];
  /**
   * The tool calls that have no result.
   */
  pending_tool_calls: number;
  /**
   * The session's turn before it.
   */
  previous: string | null;
  /**
   * The pull request that it worked towards.
   */
  pull_request: string | null;
  session: string;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string;
  /**
   * It is `running` for as long as anything that it set off is.
   */
  status: 'running' | 'completed' | 'failed' | 'stopped' | 'abandoned';
  /**
   * When it worked, without the waits between.
   */
  stretches: Stretch[];
  tokens: Tokens;
  tool_calls: number;
  trace_id: string;
  /**
   * Its own cost and that of all that it started.
   */
  tree_cost_usd: number;
  /**
   * `tree_cost_usd` is known to be too low.
   */
  tree_incomplete: boolean;
  /**
   * The last sign of life in it or in anything that it started.
   */
  tree_last_active: string;
  trigger: Trigger;
  /**
   * Tokens of models without a price.
   */
  unpriced_tokens: number;
}
/**
 * One run of a workflow's script. Its agents name it in `workflow_run`.
 */
export interface Workflow {
  name: string;
  /**
   * Null until it has ended.
   */
  outcome: Status | null;
  /**
   * As its script declares them, also those that it never reached. Empty until it has ended.
   */
  phases: string[];
  run: string;
}
export interface Health {
  /**
   * When the transcripts were last read to their ends. Null before the first time.
   */
  as_of: string | null;
  /**
   * Why the figures stand still. Null while they are current.
   */
  stale_reason: string | null;
}
/**
 * A prompt that was queued while a turn ran, a message, or the report of an agent or of a command in the background.
 */
export interface Received {
  kind: ReceivedKind;
  /**
   * Null if the transcript no longer holds it.
   */
  text: string | null;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  time: string;
}
export interface SessionList {
  /**
   * How many of them pass the filters.
   */
  found: number;
  sessions: ListedSession[];
  /**
   * How many sessions the store holds.
   */
  total: number;
  /**
   * It changes whenever any session does.
   */
  version: number;
}
export interface ListedSession {
  agents: number;
  busy: boolean;
  /**
   * Of its main conversation and its agents.
   */
  cost_usd: number;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  end: string;
  /**
   * How its first prompt begins.
   */
  first_prompt: string | null;
  id: string;
  /**
   * The sum of the two costs is known to be too low.
   */
  incomplete: boolean;
  /**
   * Where the words of the search were found.
   */
  matches: Match[];
  project: string;
  running_agents: number;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string;
  /**
   * Those of its first few agents.
   */
  tasks: string[];
  /**
   * The name that the user gave it, or else the one that Claude Code made up.
   */
  title: string | null;
  turns: number;
  /**
   * US dollars at list price.
   */
  unattributed_cost_usd: number;
}
export interface Match {
  field: SearchedField;
  /**
   * The text, or its part around the word.
   */
  text: string;
}
export interface Spending {
  cache_misses: CacheMiss[];
  /**
   * The costliest first, as in the lists below.
   */
  causes: CauseCost[];
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  costly_results: CostlyResult[];
  /**
   * Those with any calls or cost, oldest first. They add up to the period.
   */
  days: DayCost[];
  /**
   * The sum of the two costs is known to be too low.
   */
  incomplete: boolean;
  /**
   * They overlap, so they must not be added up.
   */
  savings: Saving[];
  /**
   * How many worked in the period.
   */
  sessions: number;
  /**
   * By id, for the sessions in `costly_results` and `cache_misses`: the title, or else how the first prompt begins.
   */
  titles: {
    [k: string]: string;
  };
  token_costs: TokenCosts;
  /**
   * US dollars at list price.
   */
  unattributed_cost_usd: number;
}
/**
 * A call that did not read from the cache what the call before had left there.
 */
export interface CacheMiss {
  /**
   * An agent's id, or `main`.
   */
  agent: string;
  /**
   * Sixteen hex digits.
   */
  call: string;
  /**
   * What the tokens cost beyond the cache-read rate.
   */
  cost_usd: number;
  /**
   * Since the call before began.
   */
  idle_seconds: number;
  reason: MissReason;
  session: string;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  time: string;
  tokens: number;
}
/**
 * A tool's result, with what it cost for as long as it stayed in the context.
 */
export interface CostlyResult {
  /**
   * An agent's id, or `main`.
   */
  agent: string;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * How many calls read it after the first.
   */
  read_again: number;
  session: string;
  /**
   * Its file or command. Null unless the transcript was read for it.
   */
  subject: string | null;
  /**
   * Of the first call that read it.
   */
  time: string;
  tokens: number;
  /**
   * The tool, or its MCP server.
   */
  tool: string;
  /**
   * Sixteen hex digits.
   */
  tool_call: string;
}
export interface DayCost {
  /**
   * They add up to `cost_usd`.
   */
  causes: CauseCost[];
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * Such as `2026-02-28`, in the exporter's time zone.
   */
  date: string;
  /**
   * The sum of the two costs is known to be too low.
   */
  incomplete: boolean;
  /**
   * US dollars at list price.
   */
  unattributed_cost_usd: number;
}
/**
 * An estimate, worked out on the calls that were really made.
 */
export interface Saving {
  /**
   * For a cheaper model, whose calls it is about: an agent type, or `(main)`.
   */
  agent_type: string | null;
  assumption: string;
  change: string;
  /**
   * The setting or habit that gets it.
   */
  how: string;
  kind: SavingKind;
  /**
   * US dollars at list price.
   */
  saving_usd: number;
}
/**
 * The same cost by kind of token.
 */
export interface TokenCosts {
  /**
   * US dollars at list price.
   */
  cache_read_usd: number;
  /**
   * US dollars at list price.
   */
  cache_write_usd: number;
  /**
   * Web searches and advisors.
   */
  fees_usd: number;
  /**
   * US dollars at list price.
   */
  input_usd: number;
  /**
   * US dollars at list price.
   */
  output_usd: number;
}
/**
 * A tool call's input and output.
 */
export interface ToolCallDetails {
  /**
   * Set for a command that went on in the background. Once that has `ended`, `outcome` says how.
   */
  background: BackgroundState | null;
  /**
   * What Claude Code said when that command ended.
   */
  background_notice: string | null;
  command: string | null;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  end: string;
  /**
   * Only a command that failed has one.
   */
  exit_code: number | null;
  /**
   * The rest of its input.
   */
  fields: Field[];
  /**
   * What it is about, such as its file or the start of its command.
   */
  gist: string;
  /**
   * What it changed in a file.
   */
  hunks: Hunk[];
  /**
   * Sixteen hex digits.
   */
  id: string;
  /**
   * Its result says only that its command went on in the background.
   */
  in_background: boolean;
  /**
   * `gist` is a file's whole path, from the session's folder if the file lies within it.
   */
  is_about_file: boolean;
  /**
   * An agent's task, a message, or a report.
   */
  message: string | null;
  /**
   * Why a text could not be read, if one could not.
   */
  missing: string | null;
  name: string;
  /**
   * Null while it has no result.
   */
  outcome: ToolOutcome | null;
  output: string | null;
  /**
   * It wrote over a file, and the transcript does not hold the lines that were there.
   */
  removed_lines_unknown: boolean;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string;
}
export interface Field {
  name: string;
  value: string;
}
/**
 * A part of a unified diff.
 */
export interface Hunk {
  /**
   * Each begins with `+`, `-` or a space.
   */
  lines: string[];
  new_start: number | null;
  /**
   * The number of its first line before the change, where the transcript says it.
   */
  old_start: number | null;
}
export interface Why {
  cache_misses: CacheMiss[];
  /**
   * The costliest first, as in the lists below.
   */
  causes: CauseCost[];
  costly_results: CostlyResult[];
  /**
   * They overlap, so they must not be added up.
   */
  savings: Saving[];
  token_costs: TokenCosts;
}
/**
 * A turn's or round's opening, calls and answer.
 */
export interface WorkDetails {
  answer: string | null;
  /**
   * Those that were asked for.
   */
  calls: Call[];
  /**
   * Among all its calls, if it has several.
   */
  costliest_call: CostliestCall | null;
  /**
   * What Claude Code wrote of how it failed, such as an API error.
   */
  ending: string | null;
  /**
   * Why a text could not be read, if one could not.
   */
  missing: string | null;
  /**
   * The prompt, task or message that began it.
   */
  opening: string | null;
  /**
   * How many prompts, messages and reports reached it after its opening.
   */
  received_count: number;
  /**
   * Over all its calls, the most used first.
   */
  tools: ToolTotal[];
}
/**
 * One model response.
 */
export interface Call {
  /**
   * Rounds of agents whose transcripts are absent.
   */
  absent_rounds: number;
  calls: number;
  compaction: boolean;
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  end: string;
  /**
   * Sixteen hex digits.
   */
  id: string;
  /**
   * The cost is known to be too low: a model has no price, a call is partial, or an agent's transcript is absent.
   */
  incomplete: boolean;
  model: string;
  /**
   * From 1, within its turn or round.
   */
  number: number;
  /**
   * Calls whose final usage never reached the transcript.
   */
  partial_calls: number;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string;
  text: string;
  tokens: Tokens;
  tools: ToolCall[];
  /**
   * Tokens of models without a price.
   */
  unpriced_tokens: number;
}
export interface ToolCall {
  /**
   * Set for a command that went on in the background. Once that has `ended`, `outcome` says how.
   */
  background: BackgroundState | null;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  end: string;
  /**
   * What it is about, such as its file or the start of its command.
   */
  gist: string;
  /**
   * Sixteen hex digits.
   */
  id: string;
  /**
   * `gist` is a file's whole path, from the session's folder if the file lies within it.
   */
  is_about_file: boolean;
  name: string;
  /**
   * Null while it has no result.
   */
  outcome: ToolOutcome | null;
  /**
   * RFC 3339 in UTC, with milliseconds.
   */
  start: string;
}
export interface CostliestCall {
  /**
   * US dollars at list price.
   */
  cost_usd: number;
  number: number;
}
export interface ToolTotal {
  failures: number;
  name: string;
  seconds: number;
  uses: number;
}
