// Parts of the view, as the child sends them.
import type {
  Agent,
  Band,
  Event,
  Figures,
  Guarding,
  Message,
  Round,
  Turn,
  WorkDetails,
} from '../hooks/common/types.ts';

export const SESSION = 'session-1';
export const NOW = Date.parse('2026-03-02T10:01:40Z');

/** Seconds since the turn began, which was 100 before now. */
export const at = (seconds: number): string => new Date(NOW + (seconds - 100) * 1000).toISOString();

const figures = (cost_usd: number): Figures => ({
  calls: 1,
  tokens: { input: 10, output: 200, cache_read: 0, cache_write: 12_000 },
  cost_usd,
  incomplete: false,
  unpriced_tokens: 0,
  partial_calls: 0,
  underpriced_calls: 0,
  missing_calls: 0,
  absent_rounds: 0,
});

const work = (id: string, start: number, end: number) => ({
  ...figures(0.25),
  id,
  number: 1,
  status: 'completed' as const,
  start: at(start),
  end: at(end),
  last_active: at(end),
  tree_last_active: at(end),
  stretches: [{ start: at(start), end: at(end) }],
  pauses: [],
  busy: false,
  closed: false,
  tree_cost_usd: 0.25,
  tree_incomplete: false,
  context_tokens: 12_010,
  model: 'claude-opus-4-6',
  tool_calls: 0,
  absent_workflows: [],
  at_turn_limit: false,
  pending_tool_calls: 0,
});

const TURN: Turn = {
  ...work('turn-1', 0, 100),
  trigger: 'prompt',
  session: SESSION,
  main_status: 'completed',
  previous: null,
  pull_request: null,
  trace_id: '',
};

export const round = (id: string, start = 0, end = 10, fields: Partial<Round> = {}): Round => ({
  ...work(id, start, end),
  trigger: 'spawn',
  turn: TURN.id,
  parent: TURN.id,
  started_by: 'main',
  end_unknown: false,
  tool_call: null,
  stop_requested: false,
  ...fields,
});

export const agent = (id: string, fields: Partial<Agent> = {}): Agent => ({
  ...figures(0.25),
  id,
  session: SESSION,
  parent: 'main',
  depth: 1,
  type: 'Explore',
  origin: 'builtin',
  name: null,
  description: `Task ${id}`,
  workflow: null,
  workflow_run: null,
  phase: null,
  status: 'completed',
  busy: fields.status === 'running',
  stop_requested: false,
  absent: false,
  model: 'claude-opus-4-6',
  context_tokens: 12_010,
  tools: {},
  tree_cost_usd: 0.25,
  tree_incomplete: false,
  rounds: [round(`${id}-1`, 0, 10, { status: fields.status ?? 'completed', busy: fields.status === 'running' })],
  ...fields,
});

export const message = (from: string, to: string, delivered: boolean): Message => ({
  id: `${from}-${to}-${delivered}`,
  session: SESSION,
  time: at(5),
  from,
  to,
  address: to,
  to_session: null,
  delivered,
  sent_in: TURN.id,
  received_in: null,
});

export const family = (agents: Agent[], messages: Message[] = [], whole = true): Event => ({
  type: 'family',
  family: {
    version: 1,
    whole,
    sessions: [],
    turns: [TURN],
    agents,
    messages,
    workflows: [],
    price_basis: 'list',
    unpriced_models: [],
  },
});

/** Of the first round of the agent `a`. */
export function details(fields: Partial<WorkDetails>): Event {
  const texts = { opening: null, answer: null, ending: null, missing: null };
  const works = { 'a-1': { ...texts, calls: [], received_count: 0, costliest_call: null, tools: [], ...fields } };
  const rest = { tool_calls: {}, excerpts: {}, changes: null, installed: null };
  return { type: 'details', details: { whole: true, works, ...rest } };
}

export const guarding = (fields: Partial<Guarding> = {}): Guarding => ({
  signs: [],
  budgets: [],
  halt: null,
  can_allow: false,
  stand_in: false,
  ...fields,
});

export const band = (fields: Partial<Band> = {}): Event => ({
  type: 'band',
  band: {
    session: SESSION,
    running_agents: 12,
    turn: { cost_usd: 0.2615, incomplete: false },
    session_cost: { cost_usd: 31.1, incomplete: true },
    currency: { code: 'USD', symbol: '$', rate: 1 },
    context: {
      tokens: 50_000,
      window: 200_000,
      cache_expires: at(340),
      recache_tokens: null,
      parts: [],
      memory_files: [],
    },
    guarding: guarding(),
    limits: (['five_hour', 'seven_day'] as const).map((window) => ({
      window,
      coding_agent: 'claude-code',
      used_ratio: 0.57,
      resets: at(9000),
      read: at(90),
      runs_out: null,
    })),
    ...fields,
  },
});
