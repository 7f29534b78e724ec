// A session's family, kept current by asking only for what has changed.

import { type Loaded, request, sessionPath, useLoader } from './api';
import { useLive } from './live';
import type { Family } from './view';

export function useFamily(session: string): Loaded<Family> {
  const path = sessionPath(session);
  return useLoader<Family>(path, useLive().state?.version, async (signal, earlier) => {
    const sent: Family = await (await request(earlier ? `${path}?after=${earlier.version}` : path, { signal })).json();
    if (!earlier || sent.whole) return sent;
    if (sent.version === earlier.version) return earlier;
    return {
      ...sent,
      turns: merged(earlier.turns, sent.turns),
      agents: merged(earlier.agents, sent.agents, (old, agent) => ({
        ...agent,
        rounds: merged(old.rounds, agent.rounds),
      })),
      messages: merged(earlier.messages, sent.messages),
    };
  });
}

function merged<T extends { id: string }>(known: T[], changed: T[], merge = (_: T, item: T) => item): T[] {
  const all = new Map(known.map((item) => [item.id, item]));
  for (const item of changed) {
    const old = all.get(item.id);
    all.set(item.id, old ? merge(old, item) : item);
  }
  return [...all.values()];
}
