// The front page: the list of sessions, and where the money goes.

import type { SessionList, Spending } from '@common/types';
import type { ComponentChildren } from 'preact';
import { type Trouble, useResource, useThrottled } from '../api';
import { KeptWithin } from '../kept';
import { useLive } from '../live';
import { Tabs } from '../parts/blocks';
import { Header } from '../parts/header';
import { lastList } from '../trail';
import { listPath, Sessions } from './sessions';
import { SpendingView, spendingPath } from './spending';

const SPENDING = { label: 'Where the money goes', href: '#/spending' };
/** In milliseconds. Each answer about a period goes over all its sessions. */
const SPENDING_REFRESH = 15_000;

export function FrontPage({ steps, query }: { steps: string[]; query: URLSearchParams }) {
  return steps[0] === 'spending' ? <SpendingPage query={query} /> : <ListPage query={query} />;
}

function ListPage({ query }: { query: URLSearchParams }) {
  const hasPeriod = query.has('since') || query.has('until');
  const version = useThrottled(useLive().state?.version, hasPeriod ? SPENDING_REFRESH : 0);
  const { data, trouble } = useResource<SessionList>(listPath(query), version);
  return (
    <Frame isList trouble={trouble}>
      <Sessions query={query} list={data} />
    </Frame>
  );
}

function SpendingPage({ query }: { query: URLSearchParams }) {
  const version = useThrottled(useLive().state?.version, SPENDING_REFRESH);
  const { data, trouble, isCurrent } = useResource<Spending>(spendingPath(query), version);
  return (
    <Frame isList={false} trouble={trouble}>
      <KeptWithin.Provider value={spendingPath(query)}>
        <SpendingView query={query} spending={isCurrent ? data : undefined} />
      </KeptWithin.Provider>
    </Frame>
  );
}

function Frame({ isList, trouble, children }: { isList: boolean; trouble?: Trouble; children: ComponentChildren }) {
  const tabs = [
    { label: 'Sessions', href: lastList.address, current: isList },
    { ...SPENDING, current: !isList },
  ];
  return (
    <>
      <Header crumbs={isList ? [] : [SPENDING]} trouble={trouble} />
      <main class="front">
        <Tabs tabs={tabs} />
        {children}
      </main>
      <footer class="foot">
        <a href="/metrics">Metrics</a> · <a href="/licenses.txt">Licences</a>
      </footer>
    </>
  );
}
