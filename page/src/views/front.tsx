// The front page.

import { useResource } from '../api';
import { useLive } from '../live';
import { Header } from '../parts/header';
import type { SessionList } from '../view';
import { listPath, Sessions } from './sessions';

export function FrontPage({ query }: { steps: string[]; query: URLSearchParams }) {
  const list = useResource<SessionList>(listPath(query), useLive().state?.version);
  return (
    <>
      <Header crumbs={[]} trouble={list.trouble} />
      <main class="front">
        <Sessions query={query} list={list.data} />
      </main>
      <footer class="foot">
        <a href="/metrics">Metrics</a> · <a href="/licenses.txt">Licences</a>
      </footer>
    </>
  );
}
