// Stop orders: the buttons that place them, and the list of those that stand. All they show comes from the orders.

import { useState } from 'preact/hooks';
import { explain, request } from '../api';
import { useHere } from '../context';
import { type Order, sentence, useLive } from '../live';
import type { Agent, Party } from '../model';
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

function useOrders() {
  const { session } = useHere();
  const { refresh } = useLive();
  const [failure, setFailure] = useState<string>();
  const send = (method: string, target: string, query = '') => {
    setFailure(undefined);
    const path = `page/sessions/${encodeURIComponent(session.main.id)}/orders/${encodeURIComponent(target)}${query}`;
    request(path, { method }).then(refresh, (cause) => setFailure(explain(cause)));
  };
  return {
    place: (target: string, now: boolean) => send('PUT', target, `?now=${now}`),
    lift: (target: string) => send('DELETE', target),
    notice: failure && (
      <p class="note" role="alert">
        {failure}
      </p>
    ),
  };
}

const HINTS = {
  soft: 'Stops this agent, and all that it started, at the next tool call. It can still report',
  now: 'Ends this agent, and all that it started, at once and without a report',
};

export function Stop({ agent, withNow = false }: { agent: Agent; withNow?: boolean }) {
  const order = useOrderOn(agent);
  const { place, notice } = useOrders();
  if (!agent.busy) return null;
  const label = order ? stateOf(order) : 'Stop';
  return (
    <>
      <button
        type="button"
        class="stop"
        aria-label={`${label} “${agent.title}”`}
        aria-disabled={Boolean(order)}
        title={HINTS.soft}
        onClick={() => order || place(agent.id, false)}
      >
        {label}
      </button>
      {withNow && !order && <StopNow agent={agent} onClick={() => place(agent.id, true)} />}
      {notice}
    </>
  );
}

function StopNow({ agent, onClick }: { agent: Agent; onClick: () => void }) {
  return (
    <button type="button" class="stop" aria-label={`Stop now “${agent.title}”`} title={HINTS.now} onClick={onClick}>
      Stop now
    </button>
  );
}

/** The orders on this session and its running agents, and on the agent in view, which would stop again if woken. */
export function Orders() {
  const { session, trail } = useHere();
  const { place, lift, notice } = useOrders();
  const orders = (useLive().state?.orders ?? []).filter(({ target }) => {
    const agent = session.allAgents.get(target);
    return agent ? agent.busy || trail.includes(agent) : target === session.main.id;
  });
  const warning = orders.find(
    (order) => order.warning && (session.allAgents.get(order.target) ?? session.main).busy,
  )?.warning;
  const row = (order: Order) => {
    const agent = session.allAgents.get(order.target);
    const name = agent ? `“${agent.title}”` : 'Every agent of this session';
    return (
      <li key={order.target}>
        <p>
          <b>{name}</b> is ordered to stop{order.now && ' now'}
          {agent && !agent.busy && ', also if it is woken again'}: {order.reason}.
        </p>
        {agent?.busy && !order.now && !order.futile && <StopNow agent={agent} onClick={() => place(agent.id, true)} />}
        <button
          type="button"
          class="plain"
          aria-label={`Take back the order on ${name}`}
          onClick={() => lift(order.target)}
        >
          Take back
        </button>
      </li>
    );
  };
  if (orders.length === 0) return null;
  return (
    <section class="orders" aria-label="Stop orders" aria-live="polite">
      {warning && (
        <p class="note failed" role="alert">
          <Clause text={sentence(warning)} />
        </p>
      )}
      {notice}
      <ul>{orders.map(row)}</ul>
    </section>
  );
}
