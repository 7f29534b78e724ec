// How the graph and the timeline nest the main conversation, workflow phases and agents.

import type { Agent, Main, Phase, Session } from '../model';

export type Item = Main | Phase | Agent;

export class Outline {
  readonly parents = new Map<Item, Item>();
  private readonly children = new Map<Item, Item[]>();

  /** Of these agents, and all above them. */
  constructor(
    readonly session: Session,
    agents: Agent[],
  ) {
    const wanted = new Set<Item>(agents);
    for (const agent of session.agents.toReversed()) if (wanted.has(agent)) wanted.add(agent.parent);
    for (const agent of session.agents.filter((agent) => wanted.has(agent))) {
      const starter = agent.parent.kind === 'agent' ? agent.parent : session.main;
      if (agent.phase) this.add(agent.phase, starter);
      this.add(agent, agent.phase ?? starter);
    }
  }

  private add(item: Item, parent: Item): void {
    if (this.parents.has(item)) return;
    this.parents.set(item, parent);
    const siblings = this.under(parent);
    // A workflow's phases stay together.
    const isOfSameWorkflow = (other: Item) =>
      other.kind === 'phase' && item.kind === 'phase' && other.workflow === item.workflow;
    const after = item.kind === 'phase' ? siblings.findLastIndex(isOfSameWorkflow) + 1 : 0;
    siblings.splice(after || siblings.length, 0, item);
    this.children.set(parent, siblings);
  }

  under(item: Item): Item[] {
    return this.children.get(item) ?? [];
  }

  /** Depth first. */
  below(item: Item, depth = 1): { item: Item; depth: number }[] {
    return this.under(item).flatMap((child) => [{ item: child, depth }, ...this.below(child, depth + 1)]);
  }

  /** The item, and all above it. */
  path(item: Item): Item[] {
    const path = [];
    for (let step: Item | undefined = item; step; step = this.parents.get(step)) path.push(step);
    return path;
  }
}
