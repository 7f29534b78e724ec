// The list of sessions. Its search, filters and length are in the address, so that Back finds it as it was.

import { counted, duration, exact } from '@common/format';
import { SIDE_CALLS } from '@common/missing';
import type { ListedSession, SearchedField, SessionList } from '@common/types';
import { useLayoutEffect } from 'preact/hooks';
import { CODING_AGENTS, lengthOf, moment, money, shortId } from '../format';
import { useKeptScroll } from '../kept';
import { useLive } from '../live';
import { billOf } from '../model';
import { useGuarding } from '../parts/guarding';
import { Icon } from '../parts/icons';
import { useSteady } from '../parts/steady';
import { Marked } from '../parts/text';
import { href, lastList, replaceAddress } from '../trail';

const PAGE = 50;
/** The most that the server lists at once. */
const LONGEST = 5000;
const ORDERS = { latest: 'Latest first', oldest: 'Oldest first', cost: 'Costliest first', duration: 'Longest first' };
const FIELDS: Record<SearchedField, string> = {
  title: 'Title',
  project: 'Project',
  branch: 'Branch',
  prompt: 'Prompt',
  task: 'Task',
  agent_type: 'Agent type',
  id: 'Id',
};

export function listPath(query: URLSearchParams): string {
  const asked = {
    search: query.get('q'),
    ...Object.fromEntries(['sort', 'since', 'until', 'coding_agent', 'limit'].map((name) => [name, query.get(name)])),
  };
  return `v1/sessions?${new URLSearchParams(Object.entries(asked).filter((entry): entry is [string, string] => Boolean(entry[1])))}`;
}

export function Sessions({ query, list }: { query: URLSearchParams; list?: SessionList }) {
  const { items, aim, release } = useSteady(list?.sessions ?? []);
  const folders = useLive().state?.folders ?? [];
  const search = query.get('q') ?? '';
  const address = query.size > 0 ? `#/?${query}` : '#/';
  const change = (name: string, value: string) => {
    const next = new URLSearchParams(query);
    next.delete('limit');
    if (value) next.set(name, value);
    else next.delete(name);
    replaceAddress(next.size > 0 ? `#/?${next}` : '#/');
  };
  // The reader's own search moves the rows, also under the pointer.
  useLayoutEffect(release, [address, list?.found === list?.total ? 0 : list?.found, list?.sessions.length === 0]);
  useKeptScroll(['q', 'sort', 'since', 'until', 'coding_agent'].map((name) => query.get(name)).join());
  lastList.address = address;

  const field = (name: string) => ({
    value: query.get(name) ?? '',
    onInput: ({ currentTarget }: Event) => change(name, (currentTarget as HTMLInputElement).value),
  });
  const isMixed = list !== undefined && list.coding_agents.length > 1;
  const allLackSideCalls = items.length > 1 && items.every((session) => session.lacks_side_calls);
  const left = (list?.found ?? 0) - (list?.sessions.length ?? 0);
  return (
    <section class="sessions" aria-label="Sessions">
      <header>
        <h1>Sessions</h1>
        <span class="muted">
          {list && `${list.found < list.total ? `${exact(list.found)} of ` : ''}${exact(list.total)}`}
        </span>
        <label class="search">
          <Icon name="search" />
          <input
            type="search"
            aria-label="Search"
            placeholder="Search prompts, tasks, branches, projects"
            {...field('q')}
          />
        </label>
      </header>
      <div class="filters">
        <label>
          From <input type="date" {...field('since')} />
        </label>
        <label>
          To <input type="date" {...field('until')} />
        </label>
        {isMixed && (
          <select aria-label="Coding agent" {...field('coding_agent')}>
            <option value="">All coding agents</option>
            {list.coding_agents.map((agent) => (
              <option key={agent} value={agent}>
                {CODING_AGENTS[agent]}
              </option>
            ))}
          </select>
        )}
        <select aria-label="Order" {...field('sort')} value={query.get('sort') ?? 'latest'}>
          {Object.entries(ORDERS).map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
      </div>
      {list?.total === 0 && (
        <div class="empty card">
          <p>No sessions yet. They appear here as soon as Claude Code writes a transcript into</p>
          {folders.map((folder) => (
            <pre key={folder}>{folder}</pre>
          ))}
          <p>
            If yours are elsewhere, start <code>serve</code> with <code>--claude-dir</code>.
          </p>
        </div>
      )}
      {list?.found === 0 && list.total > 0 && <p class="empty card">No session matches.</p>}
      <ul class="card" {...aim}>
        {items.map((session) => (
          <Line
            key={session.id}
            session={session}
            search={search}
            isMixed={isMixed}
            marksSideCalls={!allLackSideCalls}
          />
        ))}
      </ul>
      {allLackSideCalls && <p class="muted small">Side calls are missing in all of these. {SIDE_CALLS}</p>}
      {left > 0 && items.length < LONGEST && (
        <button
          type="button"
          class="more"
          onClick={() => change('limit', String(Math.min(LONGEST, items.length * 2 + PAGE)))}
        >
          Show more ({exact(left)} left)
        </button>
      )}
    </section>
  );
}

function Line(props: { session: ListedSession; search: string; isMixed: boolean; marksSideCalls: boolean }) {
  const { session, search, isMixed, marksSideCalls } = props;
  const title = session.title ?? session.first_prompt ?? `Session ${shortId(session.id)}`;
  const guarding = useGuarding(session.id);
  const alert = guarding?.halt ? 'halted' : guarding?.signs[0]?.label;
  const isPart = session.in_period && money(billOf(session.in_period)) !== money(billOf(session));
  const others = session.agents - session.tasks.length;
  const matches = session.matches.filter(({ field, text }) => field !== 'project' && text !== title);
  return (
    <li>
      <a href={href(session.id)}>
        <div class="what">
          <b>
            <Marked text={title} search={search} />
          </b>
          <p class="muted">
            <span class="project">
              <Marked text={session.project} search={search} />
            </span>{' '}
            {isMixed && `${CODING_AGENTS[session.coding_agent]} · `}
            {moment(Date.parse(session.start))} · {duration(lengthOf(session))} · {counted(session.turns, 'turn')}
          </p>
          {matches.map(({ field, text }) => (
            <p key={text} class="match">
              <span class="muted">{FIELDS[field]}: </span>
              <Marked text={text} search={search} />
            </p>
          ))}
          {matches.length === 0 && session.tasks.length > 0 && (
            <p class="muted tasks">
              {session.tasks.join(' · ')}
              {others > 0 && ` · and ${exact(others)} more`}
            </p>
          )}
        </div>
        {alert && (
          <span class="badge stopped">
            <Icon name="warning" />
            {alert}
          </span>
        )}
        {session.busy && (
          <span class="badge running">
            <Icon name="running" />
            {session.running_agents > 0 ? `${counted(session.running_agents, 'agent')} running` : 'running'}
          </span>
        )}
        <div class="figure">
          <b>{money(billOf(session.in_period ?? session))}</b>
          {marksSideCalls && session.lacks_side_calls && (
            <p class="muted" title={SIDE_CALLS}>
              side calls missing
            </p>
          )}
          {isPart && <p class="muted">of {money(billOf(session))} in all</p>}
          <p class="muted">{session.agents > 0 ? counted(session.agents, 'agent') : 'no agents'}</p>
        </div>
      </a>
    </li>
  );
}
