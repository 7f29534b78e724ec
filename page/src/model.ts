// A session as the views read it: the server's flat lists linked up, with times in milliseconds.

import { isEndUnknown } from '@common/endings';
import { timeTaken } from '@common/missing';
import type * as view from '@common/types';
import { shortId } from './format';

/** Without its transcript, work that left no ending may as well have completed. */
export type Status = view.Status | 'unknown';
export type Span = [start: number, end: number];
type Times = 'start' | 'end' | 'last_active' | 'tree_last_active' | 'stretches' | 'pauses';

interface Timed {
  start: number;
  /** Its own last activity. */
  end: number;
  treeEnd: number;
  stretches: Span[];
  pauses: Span[];
}

/** A session's main conversation. */
export interface Main extends view.Session {
  kind: 'main';
  turns: Turn[];
}

export interface Turn extends Omit<view.Turn, Times | 'session' | 'previous'>, Timed {
  kind: 'turn';
  session: Main;
  previous?: Turn;
  rounds: Round[];
}

export interface Agent extends Omit<view.Agent, 'session' | 'parent' | 'phase' | 'rounds' | 'status'> {
  kind: 'agent';
  status: Status;
  title: string;
  /** The one whose bill it is on. */
  session: Main;
  parent: Party;
  children: Agent[];
  phase?: Phase;
  rounds: Round[];
}

export interface Round extends Omit<view.Round, Times | 'turn' | 'parent' | 'started_by' | 'status'>, Timed {
  kind: 'round';
  status: Status;
  agent: Agent;
  turn: Turn;
  parent: Work;
  startedBy: Party;
}

export interface Workflow extends Omit<view.Workflow, 'phases'> {
  kind: 'workflow';
  /** Those that its script declares, in that order, and any others that its agents are in. */
  phases: Phase[];
}

export interface Phase {
  kind: 'phase';
  id: string;
  name: string;
  workflow: Workflow;
  agents: Agent[];
}

export interface Message extends Pick<view.Message, 'id' | 'delivered' | 'address'> {
  time: number;
  from: Party;
  to?: Party;
  sentIn: Work;
  receivedIn?: Work;
}

export type Party = Main | Agent;
export type Work = Turn | Round;

export interface Session {
  main: Main;
  /** Those that worked in this session, and their ancestors. A parent comes before its children. */
  agents: Agent[];
  workflows: Workflow[];
  /** Those that were sent or received in this session. */
  messages: Message[];
  /** By id, with those of related sessions. */
  allAgents: Map<string, Agent>;
  allWorks: Map<string, Work>;
  allMessages: Message[];
  unpricedModels: string[];
  priceBasis: view.Family['price_basis'];
}

/** `undefined` if the family does not hold the session. */
export function link(family: view.Family, id: string): Session | undefined {
  const mains = new Map(family.sessions.map((sent): [string, Main] => [sent.id, { ...sent, kind: 'main', turns: [] }]));
  const main = mains.get(id);
  if (!main) return undefined;
  const agents = new Map<string, Agent>();
  const works = new Map<string, Work>();
  const workflows = new Map(family.workflows.map((sent) => [sent.run, workflowOf(sent)]));
  const party = (name: string, session: Main) => agents.get(name) ?? session;

  for (const sent of family.turns.toSorted((one, other) => one.number - other.number)) {
    const session = known(mains.get(sent.session));
    const turn: Turn = { ...sent, ...timesOf(sent), kind: 'turn', session, previous: session.turns.at(-1), rounds: [] };
    works.set(turn.id, turn);
    session.turns.push(turn);
  }
  for (const sent of family.agents.toSorted((one, other) => one.depth - other.depth)) {
    const session = known(mains.get(sent.session));
    const title = sent.description ?? sent.name ?? sent.type;
    const workflow = workflows.get(sent.workflow_run ?? '');
    const phase = workflow && phaseOf(workflow, sent.phase ?? 'No phase');
    const links = { session, parent: party(sent.parent, session), phase };
    const agent: Agent = { ...sent, ...links, kind: 'agent', title, children: [], rounds: [] };
    agents.set(agent.id, agent);
    agent.phase?.agents.push(agent);
    if (agent.parent.kind === 'agent') agent.parent.children.push(agent);
  }
  const parents = new Map<Round, string>();
  for (const { id, rounds } of family.agents) {
    const agent = known(agents.get(id));
    for (const sent of rounds.toSorted((one, other) => one.number - other.number)) {
      const turn = known(works.get(sent.turn)) as Turn;
      const links = { agent, turn, parent: turn, startedBy: party(sent.started_by, turn.session) };
      const status = sent.end_unknown && sent.status === 'abandoned' ? 'unknown' : sent.status;
      const round: Round = { ...sent, ...timesOf(sent), ...links, kind: 'round', status };
      agent.status = status;
      works.set(round.id, round);
      parents.set(round, sent.parent);
      agent.rounds.push(round);
      turn.rounds.push(round);
    }
  }
  for (const [round, parent] of parents) round.parent = works.get(parent) ?? round.turn;
  const allMessages = family.messages.map((sent): Message => {
    const session = known(mains.get(sent.session));
    return {
      ...sent,
      time: Date.parse(sent.time),
      from: party(sent.from, session),
      to: sent.to === null ? undefined : party(sent.to, mains.get(sent.to_session ?? '') ?? session),
      sentIn: known(works.get(sent.sent_in)),
      receivedIn: works.get(sent.received_in ?? ''),
    };
  });
  allMessages.sort((one, other) => one.time - other.time);

  const own = new Set<Party>(main.turns.flatMap((turn) => turn.rounds.map((round) => round.agent)));
  for (const agent of [...agents.values()].toReversed()) if (own.has(agent)) own.add(agent.parent);
  const isOwn = (work?: Work) => work && turnOf(work).session === main;
  return {
    main,
    agents: [...agents.values()].filter((agent) => own.has(agent)),
    workflows: [...workflows.values()].filter((flow) => agentsOf(flow).some((agent) => own.has(agent))),
    messages: allMessages.filter((message) => isOwn(message.sentIn) || isOwn(message.receivedIn)),
    allAgents: agents,
    allWorks: works,
    allMessages,
    priceBasis: family.price_basis,
    unpricedModels: family.unpriced_models,
  };
}

function timesOf(work: view.Turn | view.Round): Timed {
  const span = ({ start, end }: view.Stretch): Span => [Date.parse(start), Date.parse(end)];
  return {
    start: Date.parse(work.start),
    end: Date.parse(work.last_active),
    treeEnd: Date.parse(work.tree_last_active),
    stretches: work.stretches.map(span),
    pauses: work.pauses.map(span),
  };
}

function workflowOf(sent: view.Workflow): Workflow {
  const workflow: Workflow = { ...sent, kind: 'workflow', phases: [] };
  for (const name of sent.phases) phaseOf(workflow, name);
  return workflow;
}

/** Adds the phase if it is new. */
function phaseOf(workflow: Workflow, name: string): Phase {
  const found = workflow.phases.find((phase) => phase.name === name);
  const phase: Phase = found ?? { kind: 'phase', id: `${workflow.run}/${name}`, name, workflow, agents: [] };
  if (!found) workflow.phases.push(phase);
  return phase;
}

function known<T>(part: T | undefined): T {
  if (part === undefined) throw new Error('the server sent a tree with a part missing');
  return part;
}

export const lastRound = (agent: Agent): Round => known(agent.rounds.at(-1));
export const turnOf = (work: Work): Turn => (work.kind === 'turn' ? work : work.turn);
export const agentsOf = (workflow: Workflow): Agent[] => workflow.phases.flatMap((phase) => phase.agents);
export const worksOf = (party: Party): Work[] => (party.kind === 'main' ? party.turns : party.rounds);
export const isFailure = (status: Status): boolean => status === 'failed' || status === 'abandoned';
export const finished = (agents: Agent[]): number => agents.filter((agent) => agent.status !== 'running').length;
/** Without what it started. */
export const ownStatus = (work: Work): Status => (work.kind === 'turn' ? work.main_status : work.status);
export const endOf = (work: Work, now: number): number =>
  ownStatus(work) === 'running' ? Math.max(now, work.end) : work.end;
export const treeEndOf = (work: Work, now: number): number => (work.busy ? Math.max(now, work.treeEnd) : work.treeEnd);
export const timeOf = (works: Work[], now: number): string =>
  timeTaken(
    sum(works, (work) => endOf(work, now) - work.start),
    works.some(isEndUnknown),
  );
export const tokensOf = (figures: view.Figures): number => sum(Object.values(figures.tokens), (count) => count);

export function sum<T>(items: readonly T[], of: (item: T) => number): number {
  return items.reduce((total, item) => total + of(item), 0);
}

/** An amount of dollars, and whether it is known to be too low. */
export type Cost = Pick<view.Figures, 'cost_usd' | 'incomplete'>;

export const treeCost = (part: Agent | Work): Cost => ({
  cost_usd: part.tree_cost_usd,
  incomplete: part.tree_incomplete,
});
export const totalCost = (costs: Cost[]): Cost => ({
  cost_usd: sum(costs, (cost) => cost.cost_usd),
  incomplete: costs.some((cost) => cost.incomplete),
});
/** With what no transcript holds. */
export const billOf = (of: Cost & { unattributed_cost_usd: number }): Cost => ({
  cost_usd: of.cost_usd + of.unattributed_cost_usd,
  incomplete: of.incomplete,
});

/** Running while any of them is, and then the worst. */
export function statusOfAll(agents: Agent[]): Status {
  const order = ['running', 'failed', 'abandoned', 'stopped', 'unknown'] as const;
  return order.find((status) => agents.some((agent) => agent.status === status)) ?? 'completed';
}

export function nameOf(party: Party, session: Session): string {
  if (party.kind === 'agent') return party.title;
  if (party === session.main) return 'Main conversation';
  return party.title ? `Main conversation of “${party.title}”` : `Main conversation of session ${shortId(party.id)}`;
}
