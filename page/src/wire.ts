// What the server sends: see src/present/web/figures.rs, texts.rs and sessions.rs. Times are in milliseconds, costs in dollars.

export type Status = 'running' | 'completed' | 'failed' | 'stopped' | 'abandoned';
export const ORIGINS = ['builtin', 'project', 'user', 'plugin', 'custom'] as const;
export type Origin = (typeof ORIGINS)[number];
export type Trigger =
  'prompt' | 'spawn' | 'message' | 'resume' | 'notification' | 'schedule' | 'compaction' | 'warmup' | 'continuation';

export type OwnerLink = ['turns' | 'rounds', number];
export type PartyLink = ['sessions' | 'agents', number];

export interface Figures {
  calls: number;
  tokens: { input: number; output: number; cache_read: number; cache_write: number };
  cost: number;
  unpriced: number;
  partial: number;
}

export interface Session {
  id: string;
  project: string;
  main: Figures;
  agents: Figures;
  unattributed: number;
  settled: boolean;
}

export interface Work {
  key: string;
  trigger: Trigger;
  status: Status;
  start: number;
  end: number;
  treeEnd: number;
  busy: boolean;
  closed: boolean;
  stretches: [number, number][];
  figures: Figures;
  treeCost: number;
  context: number;
  model: string | null;
  tools: number;
  pending: number;
}

export interface Turn extends Work {
  session: number;
  number: number;
  previous: number | null;
  traceId: string;
  traceUrl: string | null;
}

export interface Agent {
  id: string;
  session: number;
  parent: number | null;
  type: string;
  origin: Origin;
  name: string | null;
  task: string | null;
  workflow: number | null;
  phase: string | null;
  model: string | null;
  context: number;
  figures: Figures;
  treeCost: number;
}

export interface Round extends Work {
  agent: number;
  number: number;
  turn: number;
  parent: OwnerLink;
  startedBy: PartyLink;
  tool: string | null;
  stopRequested: boolean;
}

export interface Message {
  key: string;
  time: number;
  from: PartyLink;
  to: PartyLink | null;
  delivered: boolean;
  sentIn: OwnerLink;
  receivedIn: OwnerLink | null;
}

export interface Family {
  session: number;
  sessions: Session[];
  turns: Turn[];
  agents: Agent[];
  rounds: Round[];
  workflows: { run: string; name: string }[];
  messages: Message[];
  installed: [string, Origin][];
  unpricedModels: string[];
}

export interface Tool {
  key: string;
  name: string;
  gist: string;
  start: number;
  end: number;
  outcome: 'ok' | 'error' | null;
}

export interface Call {
  key: string;
  model: string;
  start: number;
  end: number;
  figures: Figures;
  compaction: boolean;
  text: string;
  tools: Tool[];
}

export interface WorkText {
  opening: string | null;
  answer: string | null;
  calls: Call[];
  missing: string | null;
}

export interface ToolText {
  command: string | null;
  message: string | null;
  edits: { before: string; after: string }[];
  fields: [string, string][];
  output: string | null;
  exitCode: number | null;
  missing: string | null;
}

export interface Excerpt {
  text: string | null;
  missing: string | null;
}

export interface SessionRow {
  id: string;
  project: string;
  start: number;
  end: number;
  prompt: string | null;
  turns: number;
  agents: number;
  tasks: string[];
  running: number;
  busy: boolean;
  cost: number;
  unpriced: number;
}

export interface SessionList {
  sessions: SessionRow[];
  found: number;
  all: number;
}
