// One session: its figures, graph and timeline stay put, and the panel beside them shows where the reader is.

import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { HereContext, useHere } from '../context';
import { Excerpts } from '../excerpts';
import { useFamily } from '../family';
import { shortId } from '../format';
import { Board } from '../graph/board';
import { KeptWithin, useKeptScroll } from '../kept';
import { link } from '../model';
import { Tabs } from '../parts/blocks';
import { Header } from '../parts/header';
import { IconButton } from '../parts/icons';
import { Orders } from '../parts/stop';
import { follow, href, labelOf, MESSAGES, TAB_PLACES, TURNS } from '../trail';
import { AgentView } from './agent';
import { ChangesView } from './changes';
import { CommandsView } from './commands';
import { MessagesView } from './messages';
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
        <Header crumbs={[{ label: shortId(id), href: href(id) }]} trouble={trouble && { why: '' }} />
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
        <KeptWithin.Provider value={href(id, trail)}>
          <Panel key={href(id, trail)} lost={lost} />
        </KeptWithin.Provider>
        <KeptWithin.Provider value={id}>
          <Board />
        </KeptWithin.Provider>
      </main>
    </HereContext.Provider>
  );
}

/** Whether a view has been shown since the page was loaded. */
let hasBegun = false;

function Panel({ lost }: { lost?: string }) {
  const { session, trail, direct } = useHere();
  const body = useRef<HTMLDivElement>(null);
  useKeptScroll('panel', body);
  useKeptScroll('window');
  useLayoutEffect(() => {
    // The link that was followed has gone with the last view, so the keyboard goes on from this one's title.
    const title = body.current?.querySelector('h1');
    if (hasBegun && document.activeElement === document.body) title?.focus({ preventScroll: true });
    hasBegun = true;
  }, []);

  const first = trail[0]?.kind === 'turn' ? TURNS : trail[0];
  const places = TAB_PLACES.filter((place) => place !== MESSAGES || session.messages.length > 0);
  const tabs = [
    { label: 'Overview', href: direct(), current: !first },
    ...[...places, ...session.workflows].map((place) => ({
      label: labelOf(place),
      href: direct(place),
      current: first === place,
    })),
  ];
  return (
    <article class="panel card">
      <header class="panel-head">
        <Tabs tabs={tabs} />
        <Widen />
      </header>
      <div class="panel-body" ref={body}>
        {lost && <p class="note">The address names something that this session does not hold: {lost}.</p>}
        <View />
      </div>
      <Orders />
    </article>
  );
}

/** The choice holds for every session, and after a reload. */
function Widen() {
  const [isWide, setWide] = useState(localStorage.getItem('panel') === 'wide');
  const toggle = () => {
    localStorage.setItem('panel', isWide ? 'narrow' : 'wide');
    setWide(!isWide);
  };
  return (
    <span class={isWide ? 'widen wide' : 'widen'}>
      <IconButton
        icon={isWide ? 'narrow' : 'widen'}
        label={`${isWide ? 'Narrow' : 'Widen'} the panel`}
        onClick={toggle}
      />
    </span>
  );
}

function View() {
  const place = useHere().trail.at(-1);
  switch (place?.kind) {
    case 'turns':
      return <TurnsView />;
    case 'changes':
      return <ChangesView />;
    case 'commands':
      return <CommandsView />;
    case 'messages':
      return <MessagesView />;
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
