// Carries out the orders to stop at once.

import type { InstantOrder } from './common/types.ts';
import type { Host } from './host.ts';

interface KnownAgent {
  parent?: string;
  description?: string;
  /** Claude Code hands a workflow's or a team's agent's report to no hook. */
  isUnreported?: boolean;
  isRunning?: boolean;
}

const ENDED = ['completed', 'failed', 'killed'];

export class Stopper {
  readonly #host: Host;
  /** Claude Code's own list lacks a workflow's agents, and drops those that have ended. */
  readonly #agents = new Map<string, KnownAgent>();
  /** By agent. Null stands for the session. */
  #orders = new Map<string | null, InstantOrder>();
  #sweeping: Promise<void> = Promise.resolve();

  constructor(host: Host) {
    this.#host = host;
  }

  obey(orders: InstantOrder[]): void {
    this.#orders = new Map(orders.map((order) => [order.agent, order]));
    this.#sweep();
  }

  note(id: string, news: KnownAgent): void {
    this.#agents.set(id, { ...this.#agents.get(id), ...news });
    if (news.isRunning !== false && this.orderOn(id)) this.#sweep();
  }

  /** The order on the agent itself, on the nearest of its ancestors, or on the session. */
  orderOn(id: string): InstantOrder | undefined {
    const target = [id, ...this.#ancestors(id)].find((member) => this.#orders.has(member));
    return this.#orders.get(target ?? null);
  }

  #ancestors(id: string): string[] {
    const parent = this.#agents.get(id)?.parent;
    return parent ? [parent, ...this.#ancestors(parent)] : [];
  }

  #sweep(): void {
    if (this.#orders.size === 0) return;
    this.#sweeping = this.#sweeping
      .then(() => this.#stopAll())
      .catch((error) => this.#host.toast(`An agent could not be stopped at once: ${error}`));
  }

  async #stopAll(): Promise<void> {
    for (const { id, parentId, description, status } of await this.#host.agents()) {
      const isRunning = !ENDED.includes(status);
      this.#agents.set(id, { ...this.#agents.get(id), parent: parentId, description, isRunning });
    }
    const ordered = [...this.#agents].filter(([id, agent]) => agent.isRunning && this.orderOn(id)).map(([id]) => id);
    const all = new Set(ordered);
    const isTop = (id: string) => !this.#ancestors(id).some((ancestor) => all.has(ancestor));
    // Parents first: a child's end would wake its parent for one more response.
    await Promise.all(ordered.filter(isTop).map((id) => this.#stop(id, true)));
    await Promise.all(ordered.filter((id) => !isTop(id)).map((id) => this.#stop(id, false)));
  }

  async #stop(id: string, isAnnounced: boolean): Promise<void> {
    const [agent, order] = [this.#agents.get(id), this.orderOn(id)];
    if (!agent?.isRunning || !order) return;
    agent.isRunning = false;
    if (!(await this.#host.stopAgent(id)) || !isAnnounced) return;
    const name = agent.description ? `"${agent.description}"` : id;
    this.#host.toast(`Stopped ${name}: ${order.to_user}`);
    if (agent.isUnreported) await this.#host.tell(agent.parent, `Agent ${id}: ${order.to_parent}`).catch(() => {});
  }
}
