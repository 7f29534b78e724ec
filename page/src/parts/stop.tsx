// Stop orders: the buttons that place them, and the list of those that stand. All they show comes from the orders.

import { ALLOW_MORE } from '@common/guarding';
import { useHere } from '../context';
import { CODING_AGENTS } from '../format';
import { type Order, sentence, useLive } from '../live';
import type { Agent, Party } from '../model';
import { once, useOrders } from './orders';
import { useSteady } from './steady';
import { Clause } from './text';

/** The order that reaches an agent: its own, that of an agent above it, or the session's. */
export function useOrderOn(agent: Agent): Order | undefined {
  const orders = useLive().state?.orders ?? [];
  const on = (party: Party) => orders.find((order) => order.target === party.id);
  const above = (party: Party): Order | undefined =>
    on(party) ?? (party.kind === 'agent' ? above(party.parent) : undefined);
  return agent.busy ? above(agent) : undefined;
}

export const stateOf = (order: Order): string => (order.futile ? 'Not stopping' : 'Stopping…');

const HINTS = {
  soft: 'Stops this agent, and all that it started, at the next tool call. It can still report',
  now: 'Ends this agent, and all that it started, at once and without a report',
};

export function Stop({ agent, withNow = false }: { agent: Agent; withNow?: boolean }) {
  const order = useOrderOn(agent);
  const { place, notice } = useOrders();
  if (!agent.busy) return null;
  if (!agent.session.can_be_stopped) {
    return withNow ? (
      <span class="muted">Stop it in {CODING_AGENTS[agent.session.coding_agent]}: no order can reach it</span>
    ) : null;
  }
  const label = order ? stateOf(order) : 'Stop';
  return (
    <>
      <button
        type="button"
        class="stop"
        aria-label={`${label} “${agent.title}”`}
        aria-disabled={Boolean(order)}
        title={HINTS.soft}
        onClick={once(() => order || place(agent.id, false))}
      >
        {label}
      </button>
      {withNow && !order && <StopNow agent={agent} onClick={() => place(agent.id, true)} />}
      {notice}
    </>
  );
}

function StopNow({ agent, isHidden = false, onClick }: { agent: Agent; isHidden?: boolean; onClick: () => void }) {
  return (
    <button
      type="button"
      class="stop"
      style={{ visibility: isHidden ? 'hidden' : undefined }}
      aria-label={`Stop now “${agent.title}”`}
      title={HINTS.now}
      onClick={once(onClick)}
    >
      Stop now
    </button>
  );
}

/** The user and several budgets can each have an order on one target. */
const idOf = ({ target, by }: Order) => `${target} ${by}`;

/** The orders on this session and its running agents, and on the agent in view, which would stop again if woken. */
export function Orders() {
  const { session, trail } = useHere();
  const { place, lift, allow, notice } = useOrders();
  const all = useLive().state?.orders ?? [];
  const orders = all.filter(({ target }) => {
    const agent = session.allAgents.get(target);
    return agent ? agent.busy || trail.includes(agent) : target === session.main.id;
  });
  const warning = orders.find(
    (order) => order.warning && (session.allAgents.get(order.target) ?? session.main).busy,
  )?.warning;
  const { items, aim } = useSteady(orders.map((order) => ({ ...order, id: idOf(order) })));
  const row = (order: Order) => {
    const agent = session.allAgents.get(order.target);
    const name = agent ? `“${agent.title}”` : 'Every agent of this session';
    // A row that is held keeps its words, and so its height.
    const isGone = !all.some((other) => idOf(other) === idOf(order));
    return (
      <li key={idOf(order)} class={isGone ? 'gone' : ''}>
        <p>
          <b>{name}</b> is ordered to stop{order.now && ' now'}
          {agent && !agent.busy && trail.includes(agent) && ', also if it is woken again'}: {order.reason}.
        </p>
        {agent && !order.futile && (
          <StopNow agent={agent} isHidden={isGone || order.now || !agent.busy} onClick={() => place(agent.id, true)} />
        )}
        {agent && order.can_allow && (
          <button type="button" class="plain" aria-disabled={isGone} onClick={once(() => isGone || allow(agent.id))}>
            {ALLOW_MORE}
          </button>
        )}
        <button
          type="button"
          class="plain"
          aria-label={isGone ? undefined : `Take back the order on ${name}`}
          aria-disabled={isGone}
          onClick={once(() => isGone || lift(order.target))}
        >
          {isGone ? 'Taken back' : 'Take back'}
        </button>
      </li>
    );
  };
  if (items.length === 0) return null;
  return (
    <section class="orders" aria-label="Stop orders" aria-live="polite">
      {warning && (
        <p class="note failed" role="alert">
          <Clause text={sentence(warning)} />
        </p>
      )}
      {notice}
      <ul {...aim}>{items.map(row)}</ul>
    </section>
  );
}
