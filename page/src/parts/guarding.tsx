// A session's halt, runaway signs and budgets.

import { ALLOW_MORE, budgetName, haltText, STAND_IN, shareUsed } from '@common/guarding';
import type { BudgetUse, Guarding, RunawaySign } from '@common/types';
import { useEffect, useRef, useState } from 'preact/hooks';
import { useHere } from '../context';
import { budgetFigures, moment } from '../format';
import { useLive } from '../live';
import { href } from '../trail';
import { Icon } from './icons';
import { once, useOrders } from './orders';

/** In milliseconds. */
const TOAST_TIME = 10_000;
/** A storm can show a sign in every agent. */
const MOST_SIGNS = 3;

export const useGuarding = (session: string): Guarding | undefined => useLive().state?.guarding[session];

export function GuardingNotes() {
  const { session, direct } = useHere();
  const guarding = useGuarding(session.main.id);
  if (!guarding) return null;
  const { signs, budgets } = guarding;
  const sign = ({ id, agent, text }: RunawaySign) => {
    const known = session.allAgents.get(agent ?? '');
    return (
      <li key={id}>
        <Icon name="warning" />
        {known ? <a href={direct(known)}>{text}</a> : <span>{text}</span>}
      </li>
    );
  };
  return (
    <>
      {(guarding.halt || guarding.can_allow) && <Halted guarding={guarding} />}
      {signs.length > 0 && (
        <ul class="signs note" aria-label="Runaway signs">
          {signs.slice(0, MOST_SIGNS).map(sign)}
          {signs.length > MOST_SIGNS && <li>And {signs.length - MOST_SIGNS} more. The graph marks their agents.</li>}
        </ul>
      )}
      {budgets.length > 0 && (
        <ul class="budgets" aria-label="Budgets">
          {budgets.map((budget) => (
            <Budget key={budgetName(budget)} budget={budget} />
          ))}
          {guarding.stand_in && <li class="muted">{STAND_IN}</li>}
        </ul>
      )}
    </>
  );
}

function Halted({ guarding: { halt, can_allow } }: { guarding: Guarding }) {
  const { id } = useHere().session.main;
  const { allow, notice } = useOrders();
  return (
    <section class="halt note failed" aria-label="Halt">
      <p>
        <b>{halt ? haltText(halt) : 'A budget has stopped the agents.'}</b>
        {halt?.until && ` It ends by itself on ${moment(Date.parse(halt.until))}.`}
      </p>
      {can_allow && (
        <button type="button" class="plain" onClick={once(() => allow(id))}>
          {ALLOW_MORE}
        </button>
      )}
      {notice}
    </section>
  );
}

function Budget({ budget }: { budget: BudgetUse }) {
  const share = shareUsed(budget);
  return (
    <li class={share >= 0.9 ? 'failed' : share >= 0.75 ? 'stopped' : 'completed'}>
      <span class="muted">{budgetName(budget)}</span> <b>{budgetFigures(budget)}</b>
      <i class="meter" style={{ '--share': Math.min(1, share) }} />
    </li>
  );
}

/** Tells once of each sign that appears while the page is open. */
export function SignToasts() {
  const all = Object.entries(useLive().state?.guarding ?? {});
  const signs = all.flatMap(([session, { signs }]) => signs.map((sign) => ({ ...sign, session })));
  const told = useRef(new Set(signs.map(({ id }) => id)));
  const [toast, setToast] = useState<(typeof signs)[number]>();
  useEffect(() => {
    const fresh = signs.find(({ id }) => !told.current.has(id));
    for (const { id } of signs) told.current.add(id);
    if (fresh) setToast(fresh);
  });
  useEffect(() => {
    const timer = setTimeout(() => setToast(undefined), TOAST_TIME);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <aside class="toasts" aria-label="News" aria-live="polite">
      {toast && (
        <a class="card" href={href(toast.session)} onClick={() => setToast(undefined)}>
          <Icon name="warning" />
          {toast.text}
        </a>
      )}
    </aside>
  );
}
