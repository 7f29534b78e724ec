// Keeps a family current. After the first answer, the exporter sends only what has changed.
import type { Agent, Family } from './types.ts';

export function withChanges(known: Family | undefined, sent: Family): Family {
  if (!known || sent.whole) return sent;
  const withRounds = (old: Agent, agent: Agent): Agent => ({
    ...agent,
    rounds: merged(old.rounds, agent.rounds).sort((one, other) => one.number - other.number),
  });
  return {
    ...sent,
    turns: merged(known.turns, sent.turns),
    agents: merged(known.agents, sent.agents, withRounds),
    messages: merged(known.messages, sent.messages),
  };
}

function merged<T extends { id: string }>(known: T[], changed: T[], merge = (_: T, item: T) => item): T[] {
  const all = new Map(known.map((item) => [item.id, item]));
  for (const item of changed) {
    const old = all.get(item.id);
    all.set(item.id, old ? merge(old, item) : item);
  }
  return [...all.values()];
}
