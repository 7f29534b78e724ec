// What all the views of one session share.

import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { Excerpts } from './excerpts';
import type { Session } from './model';
import { extend, href, type Place, type Trail } from './trail';

export interface Here {
  session: Session;
  trail: Trail;
  excerpts: Excerpts;
}

export const HereContext = createContext<Here | undefined>(undefined);

export function useHere() {
  const here = useContext(HereContext);
  if (!here) throw new Error('this view needs a session');
  const via = (way: Trail, ...places: Place[]) => href(here.session.main.id, places.reduce(extend, way));
  return {
    ...here,
    /** A link to places, from this way on. */
    via,
    /** A link one step on from here. */
    onward: (place: Place) => via(here.trail, place),
    /** A link that forgets the way here. */
    direct: (...places: Place[]) => via([], ...places),
  };
}

/** The time, which moves on each second while `ticking`. */
export function useNow(ticking: boolean): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setTick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now();
}
