// One session: its figures, graph and timeline stay put, and the panel beside them shows where the reader is.

import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { HereContext, useHere } from '../context';
import { Excerpts } from '../excerpts';
import { useFamily } from '../family';
import { Board } from '../graph/board';
import { link } from '../model';
import { Tabs } from '../parts/blocks';
import { Header } from '../parts/header';
import { Orders } from '../parts/stop';
import { CHANGES, follow, href, labelOf, TURNS, WHY } from '../trail';
import { AgentView } from './agent';
import { ChangesView } from './changes';
import { Overview, Totals } from './overview';
import { RoundView } from './round';
import { TurnsView, TurnView } from './turns';
import { WhyView } from './why';
import { WorkflowView } from './workflow';

export function SessionPage({ id, steps }: { id: string; steps: string[] }) {
  const { data, trouble } = useFamily(id);
  const session = useMemo(() => data && link(data, id), [data, id]);
  const excerpts = useMemo(() => new Excerpts(id), [id]);
  if (!session) {
    return (
      <>
        <Header crumbs={[{ label: id.slice(0, 8), href: href(id) }]} trouble={trouble && { why: '' }} />
        <main class="empty">{trouble?.why ?? 'Loading…'}</main>
      </>
    );
  }
  const { trail, lost } = follow(session, steps);
  const crumbs = trail.map((place, index) => ({ label: labelOf(place), href: href(id, trail.slice(0, index + 1)) }));
  return (
    <HereContext.Provider value={{ session, trail, excerpts }}>
      <Header crumbs={[{ label: session.main.project, href: href(id) }, ...crumbs]} trouble={trouble} />
      <main class={trail.length > 0 ? 'session deep' : 'session'}>
        <Totals />
        <Panel key={href(id, trail)} address={href(id, trail)} lost={lost} />
        <Board />
      </main>
    </HereContext.Provider>
  );
}

/** How far each view was scrolled, for the way back. */
const scrolled = new Map<string, number>();

function Panel({ address, lost }: { address: string; lost?: string }) {
  const { session, trail, direct } = useHere();
  const body = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    // The link that was followed has gone with the last view, so the keyboard goes on from this one's title.
    const isFirst = scrolled.size === 0;
    if (!isFirst && document.activeElement === document.body) body.current?.querySelector('h1')?.focus();
    if (!scrolled.has(address)) scrolled.set(address, 0);
    body.current?.scrollTo(0, scrolled.get(address) ?? 0);
    scrollTo(0, 0);
  }, [address]);

  const [first] = trail;
  const tabs = [
    { label: 'Overview', href: direct(), current: !first },
    { label: 'Turns', href: direct(TURNS), current: first?.kind === 'turns' || first?.kind === 'turn' },
    ...[WHY, CHANGES, ...session.workflows].map((place) => ({
      label: labelOf(place),
      href: direct(place),
      current: first === place,
    })),
  ];
  return (
    <article class="panel card">
      <Tabs tabs={tabs} />
      <div class="panel-body" ref={body} onScroll={(event) => scrolled.set(address, event.currentTarget.scrollTop)}>
        {lost && <p class="note">The address names something that this session does not hold: {lost}.</p>}
        <View />
      </div>
      <Orders />
    </article>
  );
}

function View() {
  const place = useHere().trail.at(-1);
  switch (place?.kind) {
    case 'turns':
      return <TurnsView />;
    case 'changes':
      return <ChangesView />;
    case 'why':
      return <WhyView />;
    case 'turn':
      return <TurnView turn={place} />;
    case 'workflow':
      return <WorkflowView workflow={place} />;
    case 'agent':
      return <AgentView agent={place} />;
    case 'round':
      return <RoundView round={place} />;
    default:
      return <Overview />;
  }
}
