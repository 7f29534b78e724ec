// The calls of a turn or round, a page at a time, and what their tools add up to.

import { counted, duration, exact, tokens } from '@common/format';
import type { Call } from '@common/types';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { sessionPath, useResource } from '../api';
import { useHere } from '../context';
import { lengthOf, modelName, money, usd } from '../format';
import { useKept } from '../kept';
import { ownStatus, sum } from '../model';
import { Section } from './blocks';
import { Markdown } from './markdown';
import type { Story } from './story';
import { ToolCall } from './tool';

/** A new call makes the page ask again for the last of these pages only. */
const PAGE = 25;

export function ToolBars({ story: { tools = [] } }: { story: Story }) {
  const most = tools[0]?.uses;
  if (!most) return null;
  const width = (uses: number) => ({ width: `${(uses / most) * 100}%` });
  return (
    <Section
      name="Tools"
      aside={counted(
        sum(tools, (tool) => tool.uses),
        'use',
      )}
    >
      <ul class="bars">
        {tools.map(({ name, uses, failures, seconds }) => (
          <li key={name}>
            <span title={name}>{name}</span>
            <div>
              <i style={width(uses - failures)} />
              <i class="failed" style={width(failures)} />
            </div>
            <span class="figure">
              {uses}
              {failures > 0 && ` (${failures} failed)`}
            </span>
            <span class="figure muted">{duration(seconds * 1000)}</span>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Calls({ story, name }: { story: Story; name: string }) {
  const { work, costliest_call: costliest } = story;
  const [pages, setPages] = useKept('pages of calls', { first: 0, end: 2 });
  const [sought, setSought] = useState<{ number: number }>();
  if (work.calls === 0) return null;
  const seek = (number: number) => {
    const page = Math.floor((number - 1) / PAGE);
    if (page < pages.first || page >= pages.end) setPages({ first: page, end: page + 1 });
    setSought({ number });
  };
  const end = Math.min(pages.end, Math.ceil(work.calls / PAGE));
  const left = work.calls - end * PAGE;
  const aside = (
    <>
      {counted(work.calls, 'call')}
      {costliest && (
        <button type="button" class="link" onClick={() => seek(costliest.number)}>
          Costliest: no. {costliest.number}, {usd(costliest.cost_usd)}
        </button>
      )}
    </>
  );
  return (
    <Section name={name} aside={aside}>
      {pages.first > 0 && (
        <button type="button" class="more" onClick={() => setPages({ ...pages, first: pages.first - 1 })}>
          Show earlier ({exact(pages.first * PAGE)} before)
        </button>
      )}
      <ol class="calls">
        {Array.from({ length: end - pages.first }, (_, place) => pages.first + place).map((page) => (
          <Page key={page} story={story} offset={page * PAGE} sought={sought} />
        ))}
      </ol>
      {left > 0 && (
        <button type="button" class="more" onClick={() => setPages({ ...pages, end: end + 2 })}>
          Show more ({exact(left)} left)
        </button>
      )}
    </Section>
  );
}

function Page({ story, offset, sought }: { story: Story; offset: number; sought?: { number: number } }) {
  const { work } = story;
  const path = `${sessionPath(useHere().session.main.id)}/work/${work.id}/calls?offset=${offset}&limit=${PAGE}`;
  // Earlier calls change only when a command in the background fails.
  const version = work.calls <= offset + PAGE + 1 ? story.version : sum(story.tools ?? [], (tool) => tool.failures);
  const { data: calls = [] } = useResource<Call[]>(path, version);
  return (
    <>
      {calls.map((call) => (
        <CallRow key={call.id} call={call} story={story} sought={sought?.number === call.number ? sought : undefined} />
      ))}
    </>
  );
}

function CallRow({ call, story, sought }: { call: Call; story: Story; sought?: object }) {
  const row = useRef<HTMLLIElement>(null);
  useLayoutEffect(() => void (sought && row.current?.scrollIntoView({ block: 'center' })), [sought]);
  const { input, output, cache_read, cache_write } = call.tokens;
  const counts = Object.entries({ 'cache read': cache_read, 'cache write': cache_write, input, output });
  const isCostliest = call.number === story.costliest_call?.number;
  const isAnswer = call.number === story.work.calls && call.text === story.answer;
  return (
    <li ref={row} data-number={call.number} class={isCostliest ? 'costliest' : ''}>
      <header>
        <span>{call.compaction ? 'Compaction' : modelName(call.model)}</span>
        <span>{duration(lengthOf(call))}</span>
        {isCostliest && <span class="tag">Costliest</span>}
        <b class="figure">{money(call)}</b>
      </header>
      <p class="usage">
        {counts.flatMap(([kind, count]) => (count > 0 ? `${tokens(count)} ${kind}` : [])).join(' · ')}
      </p>
      {isAnswer ? <p class="muted">Gave the answer.</p> : call.text && <Markdown text={call.text} />}
      {call.tools.map((tool) => (
        <ToolCall key={tool.id} tool={tool} running={ownStatus(story.work) === 'running'} />
      ))}
    </li>
  );
}
