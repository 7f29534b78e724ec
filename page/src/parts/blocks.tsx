// The small pieces that the panel's views are made of.

import { counted, exact, tokens } from '@common/format';
import { absentWorkflowText, whyTooLow } from '@common/missing';
import type { AbsentWorkflow, Figures, Excerpt as Loaded } from '@common/types';
import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { useHere } from '../context';
import { dayAndClock, money } from '../format';
import { KeptWithin, useKept, useKeptName } from '../kept';
import { useLive } from '../live';
import { type Agent, type Cost, nameOf, type Party, type Status, tokensOf, type Work } from '../model';
import { href, labelOf, type Place, TURNS } from '../trail';
import { Badge, Icon, Mark } from './icons';
import { useSteady } from './steady';

const PAGE = 50;

export function Title(props: { kind: string; name: string; status?: Status; children?: ComponentChildren }) {
  return (
    <header class="title">
      <div>
        <p class="eyebrow">{props.kind}</p>
        <h1 tabIndex={-1}>{props.name}</h1>
      </div>
      {props.status && <Badge status={props.status} />}
      {props.children}
    </header>
  );
}

export function Section(props: { name: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="section" aria-label={props.name}>
      <header>
        <h2>{props.name}</h2>
        {props.aside && <span class="muted">{props.aside}</span>}
      </header>
      <KeptWithin.Provider value={useKeptName(props.name)}>{props.children}</KeptWithin.Provider>
    </section>
  );
}

/** By name: the figure, and its exact value where it has been rounded. */
export function Stats({ of }: { of: Record<string, string | [string, string]> }) {
  return (
    <dl class="stats">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          {typeof value === 'string' ? <dd>{value}</dd> : <dd title={value[1]}>{value[0]}</dd>}
        </div>
      ))}
    </dl>
  );
}

export const tokenStat = (count: number): [string, string] => [tokens(count), counted(count, 'token')];
export const costStat = (of: Cost): [string, string] => [
  money(of),
  `${of.incomplete ? 'At least ' : ''}$${of.cost_usd.toFixed(6)}`,
];

export interface Share {
  name: string;
  size: number;
  text: string;
  hint?: string;
}

/** One bar, split into parts. */
export function Split({ shares }: { shares: Share[] }) {
  return (
    <div class="split">
      <div class="split-bar">
        {shares.map(
          ({ name, size }, index) =>
            size > 0 && <i key={name} class={`share-${index}`} style={{ flexGrow: size * 1e6 }} />,
        )}
      </div>
      <dl>
        {shares.map(({ name, text, hint }, index) => (
          <div key={name} class={`share-${index}`} title={hint}>
            <dt>{name}</dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}

export function Tokens({ figures }: { figures: Figures }) {
  const { input, output, cache_read, cache_write } = figures.tokens;
  const kinds = Object.entries({ 'Cache read': cache_read, 'Cache write': cache_write, Input: input, Output: output });
  return (
    <Section name="Tokens" aside={exact(tokensOf(figures))}>
      <Split shares={kinds.map(([name, size]) => ({ name, size, text: exact(size) }))} />
    </Section>
  );
}

export function TooLow({ of, models }: { of: Figures[]; models?: string[] }) {
  const why = whyTooLow(of, models);
  return why ? <p class="note">{why}</p> : null;
}

export function AbsentWorkflows({ of }: { of: Work[] }) {
  const note = (workflow: AbsentWorkflow) => (
    <p key={workflow.run} class="note">
      {absentWorkflowText(workflow)}
    </p>
  );
  return <>{of.flatMap((work) => work.absent_workflows).map(note)}</>;
}

/** A long list comes a page at a time. `name` tells it from the others of its section. */
export function Paged<T>(props: {
  items: T[];
  name?: string;
  first?: number;
  children: (shown: T[]) => ComponentChildren;
}) {
  const [count, setCount] = useKept(`length of ${props.name}`, props.first ?? PAGE);
  const left = props.items.length - count;
  return (
    <>
      {props.children(props.items.slice(0, count))}
      {left > 0 && (
        <button type="button" class="more" onClick={() => setCount(count * 2 + PAGE)}>
          Show more ({exact(left)} left)
        </button>
      )}
    </>
  );
}

export function Row(props: {
  href: string;
  status: Status;
  name: ComponentChildren;
  detail: ComponentChildren;
  figure: string;
  under?: string;
  /** Its cost against the list's highest, from 0 to 1. */
  share?: number;
  /** The main conversation's part of its cost, from 0 to 1. */
  main?: number;
  children?: ComponentChildren;
}) {
  return (
    <li>
      <a class="row" href={props.href}>
        <Mark status={props.status} />
        <b>{props.name}</b>
        <span class="figure">{props.figure}</span>
        <span class="muted">{props.detail}</span>
        <span class="figure muted">{props.under}</span>
        {props.share !== undefined && <i class="meter" style={{ '--share': props.share, '--main': props.main ?? 0 }} />}
      </a>
      {props.children}
    </li>
  );
}

/** Gives each item's cost as a share of the highest. A single item has nothing to be compared with. */
export function sharesOf<T>(items: T[], costOf: (item: T) => number): (item: T) => number | undefined {
  const highest = items.reduce((most, item) => Math.max(most, costOf(item)), 0);
  return (item) => (items.length > 1 && highest > 0 ? costOf(item) / highest : undefined);
}

export function AgentRows(props: {
  agents: Agent[];
  /** What to say if there are none. */
  otherwise?: string;
  share?: (agent: Agent) => number | undefined;
  link: (place: Place) => string;
  beside?: (agent: Agent) => ComponentChildren;
}) {
  const { allAgents } = useHere().session;
  const { items, aim } = useSteady(props.agents, (id) => allAgents.get(id));
  const row = (agent: Agent) => (
    <Row
      key={agent.id}
      href={props.link(agent)}
      status={agent.status}
      name={agent.title}
      detail={agent.absent ? `${agent.type} · no transcript` : agent.type}
      figure={money(agent)}
      under={agent.absent ? '' : counted(agent.calls, 'call')}
      share={props.share?.(agent)}
    >
      {props.beside?.(agent)}
    </Row>
  );
  return (
    <div class="steady" {...aim}>
      <Paged items={items} first={8}>
        {(shown) => <ul class="rows">{shown.map(row)}</ul>}
      </Paged>
      {items.length === 0 && <p class="muted">{props.otherwise}</p>}
    </div>
  );
}

export function PartyLink({ party }: { party: Party }) {
  const { session, onward } = useHere();
  return <a href={party.kind === 'agent' ? onward(party) : href(party.id)}>{nameOf(party, session)}</a>;
}

/** Says in which turn or round something happened, and when. */
export function WorkLink({ work, time }: { work: Work; time: number }) {
  const { session, direct } = useHere();
  const [party, address] = work.kind === 'turn' ? [work.session, direct(TURNS, work)] : [work.agent, direct(work)];
  return (
    <p class="muted">
      <a href={address}>
        {nameOf(party, session)}, {labelOf(work).toLowerCase()}
      </a>{' '}
      on {dayAndClock(time)}
    </p>
  );
}

/** The beginning of a turn's or round's opening, or of a message. */
export function useExcerpt(of?: string): Loaded | undefined {
  const { excerpts } = useHere();
  const [loaded, setLoaded] = useState<Loaded & { of: string }>();
  // One that could not be fetched is asked for again when the exporter is back.
  const isLive = !useLive().trouble;
  useEffect(() => {
    if (of) excerpts.get(of).then((excerpt) => setLoaded({ ...excerpt, of }));
  }, [excerpts, of, isLive]);
  return loaded?.of === of ? loaded : undefined;
}

export function Excerpt({ of, otherwise = '' }: { of: string; otherwise?: string }) {
  const loaded = useExcerpt(of);
  if (!loaded) return <span class="muted">…</span>;
  return <span class={loaded.text ? '' : 'muted'}>{loaded.text || (loaded.missing ?? otherwise)}</span>;
}

export function Pager({ noun, previous, next }: { noun: string; previous?: string; next?: string }) {
  if (!previous && !next) return null;
  const step = (to: string | undefined, name: string, icon: 'left' | 'right') =>
    to ? (
      <a class="icon-button" href={to} aria-label={`${name} ${noun}`} title={`${name} ${noun}`}>
        <Icon name={icon} />
      </a>
    ) : (
      <span class="icon-button">
        <Icon name={icon} />
      </span>
    );
  return (
    <nav class="pager" aria-label={`Other ${noun}s`}>
      {step(previous, 'Previous', 'left')}
      {step(next, 'Next', 'right')}
    </nav>
  );
}

export interface Tab {
  label: string;
  href: string;
  current: boolean;
}

export function Tabs({ tabs }: { tabs: Tab[] }) {
  return (
    <nav class="tabs" aria-label="Views">
      {tabs.map(({ label, href, current }) => (
        <a key={href} href={href} aria-current={current ? 'true' : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}
