// The session's turns, agents and messages, put together from the changes that the child sends.
import { withChanges } from './common/family.ts';
import type { Agent, Family, Message, Round, Session, Turn } from './common/types.ts';

export const MAIN = 'main';

export interface AgentRound {
  agent: Agent;
  round: Round;
}

/** Oldest first. The view's times sort as text. */
export function byStart(one?: { start: string }, other?: { start: string }): number {
  const [first, second] = [one?.start ?? '', other?.start ?? ''];
  return first < second ? -1 : Number(first > second);
}

const byId = <T extends { id: string }>(items: T[] = []) => new Map(items.map((item) => [item.id, item]));

export class FamilyState {
  readonly sessions: Session[];
  readonly unpricedModels: string[];
  readonly priceBasis: Family['price_basis'];
  readonly turns: Map<string, Turn>;
  readonly agents: Map<string, Agent>;
  readonly messages: Map<string, Message>;
  readonly #family?: Family;

  constructor(family?: Family) {
    this.#family = family;
    this.sessions = family?.sessions ?? [];
    this.unpricedModels = family?.unpriced_models ?? [];
    this.priceBasis = family?.price_basis ?? 'list';
    [this.turns, this.agents, this.messages] = [byId(family?.turns), byId(family?.agents), byId(family?.messages)];
  }

  with(changes: Family): FamilyState {
    return new FamilyState(withChanges(this.#family, changes));
  }

  turnsOf(session: string): Turn[] {
    return [...this.turns.values()].filter((turn) => turn.session === session).sort((a, b) => a.number - b.number);
  }

  /** Those that it started, and those of another session that worked in its turns. */
  agentsOf(session: string): Agent[] {
    const worksFor = (round: Round) => this.turns.get(round.turn)?.session === session;
    return [...this.agents.values()].filter((agent) => agent.session === session || agent.rounds.some(worksFor));
  }

  /** Oldest first. */
  rounds(): AgentRound[] {
    const all = [...this.agents.values()].flatMap((agent) => agent.rounds.map((round) => ({ agent, round })));
    return all.sort((one, other) => byStart(one.round, other.round));
  }

  /** Given an agent's id, or `main`. */
  nameOf(id: string | null): string {
    const agent = this.agents.get(id ?? '');
    return agent ? (agent.name ?? agent.description ?? agent.type) : (id ?? 'nobody known');
  }
}
