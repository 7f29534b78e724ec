// The session's turns, agents and messages, put together from the changes that the child sends.
import type { Agent, Family, Message, Round, Session, Turn } from './protocol.ts';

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

export class FamilyState {
  sessions: Session[] = [];
  unpricedModels: string[] = [];
  readonly turns = new Map<string, Turn>();
  readonly agents = new Map<string, Agent>();
  readonly messages = new Map<string, Message>();

  apply(family: Family): void {
    if (family.whole) for (const items of [this.turns, this.agents, this.messages]) items.clear();
    this.sessions = family.sessions;
    this.unpricedModels = family.unpriced_models;
    for (const turn of family.turns) this.turns.set(turn.id, turn);
    for (const message of family.messages) this.messages.set(message.id, message);
    for (const agent of family.agents) {
      const rounds = [...(this.agents.get(agent.id)?.rounds ?? []), ...agent.rounds];
      const latest = [...new Map(rounds.map((round) => [round.id, round])).values()];
      this.agents.set(agent.id, { ...agent, rounds: latest.sort((one, other) => one.number - other.number) });
    }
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
