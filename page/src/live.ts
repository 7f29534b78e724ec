// Keeps one request waiting at the server, which answers when there is something new. See src/present/web/state.rs.

import type { Currency, Guarding } from '@common/types';
import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { explain, LATE, NO_ANSWER, RETRY, request, sleep, type Trouble } from './api';
import { setCurrency } from './format';

/** In milliseconds. A busy session is drawn anew no more often than this. */
const BETWEEN_ANSWERS = 150;

export interface Order {
  /** An agent's id, or the session's. */
  target: string;
  /** The budget's trip that placed it, or null for the user. */
  by: string | null;
  reason: string;
  now: boolean;
  /** A budget in dollars has placed it. */
  can_allow: boolean;
  /** Nothing in the session will carry it out. */
  futile: boolean;
  warning: string | null;
}

interface State {
  tag: string;
  version: number | null;
  stale: { since: string | null; why: string } | null;
  orders: Order[];
  /** By session: the one in view, or else those that are running. */
  guarding: Record<string, Guarding>;
  currency: Currency;
  folders: string[];
  trace_url: string | null;
}

export interface Live {
  state?: State;
  trouble?: Trouble;
  /** Asks at once, as after placing an order. */
  refresh: () => void;
}

export const LiveContext = createContext<Live>({ refresh: () => {} });
export const useLive = (): Live => useContext(LiveContext);

/** Follows a session, or the list of all, while the tab is in view. */
export function useFollowing(session?: string): Live {
  const [live, setLive] = useState<Omit<Live, 'refresh'>>({});
  const [restarts, setRestarts] = useState(0);
  const refresh = () => setRestarts((count) => count + 1);
  useEffect(() => {
    document.addEventListener('visibilitychange', refresh);
    return () => document.removeEventListener('visibilitychange', refresh);
  }, []);

  useEffect(() => {
    const abort = new AbortController();
    const { signal } = abort;
    let [known, heard] = ['', Date.now()];
    const complain = (why: string) => {
      known = '';
      if (signal.aborted) return;
      setLive(({ state, trouble }) => ({ state, trouble: { since: trouble?.since ?? heard, why } }));
    };
    const follow = async () => {
      do {
        const late = setTimeout(complain, LATE, NO_ANSWER);
        try {
          const query = new URLSearchParams(session ? { session, known } : { known });
          const state: State = await (await request(`page/state?${query}`, { signal })).json();
          setCurrency(state.currency);
          if (state.tag !== known) setLive({ state, trouble: troubleIn(state) });
          [known, heard] = [state.tag, Date.now()];
        } catch (failure) {
          complain(explain(failure));
        }
        clearTimeout(late);
        await sleep(known ? BETWEEN_ANSWERS : RETRY);
      } while (!signal.aborted && !document.hidden);
    };
    follow();
    return () => abort.abort();
  }, [session, restarts]);
  return { ...live, refresh };
}

function troubleIn({ stale }: State): Trouble | undefined {
  return stale ? { since: stale.since ? Date.parse(stale.since) : undefined, why: sentence(stale.why) } : undefined;
}

/** The server words its reasons as clauses, for a terminal. */
export const sentence = (clause: string): string => `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`;
