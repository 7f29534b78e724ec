// What was said in a turn or round: its opening, its answer, and how it ended.

import { endingOf, isEndUnknown } from '@common/endings';
import { exact } from '@common/format';
import type * as view from '@common/types';
import type { ReceivedKind, WorkDetails } from '@common/types';
import { sessionPath, useResource } from '../api';
import { useHere } from '../context';
import { clock, TRIGGERS } from '../format';
import { useKept } from '../kept';
import { ownStatus, type Work } from '../model';
import { Section } from './blocks';
import { Markdown } from './markdown';

export interface Story extends Partial<WorkDetails> {
  work: Work;
  /** It changes with the work. */
  version: string;
}

export function useStory(work: Work): Story {
  const { session } = useHere();
  const version = [work.end, work.status, work.calls, work.cost_usd, work.tool_calls, work.pending_tool_calls].join();
  const path = `${sessionPath(session.main.id)}/work/${work.id}?limit=0`;
  const { data, trouble } = useResource<WorkDetails>(path, version);
  return { ...data, missing: trouble?.why ?? data?.missing, work, version };
}

export const hasUnusualEnding = (work: Work): boolean => endingOf(work) !== undefined;

/** Says what became of work that did not simply complete. */
export function Ending({ story: { work, ending } }: { story: Story }) {
  if (!hasUnusualEnding(work)) return null;
  return (
    <div class={`note ending ${work.at_turn_limit || isEndUnknown(work) ? 'stopped' : ownStatus(work)}`}>
      {endingOf(work)} Its last known activity was at {clock(work.end)}.{ending && <p class="typed">{ending}</p>}
    </div>
  );
}

/** The most that the server lists at once. */
const MOST_RECEIVED = 5000;
const RECEIVED: Record<ReceivedKind, string> = { prompt: 'Prompt', message: 'Message', report: 'Report' };

/** The prompts, messages and reports that came after its opening. */
export function Received({ story: { work, received_count: count = 0 } }: { story: Story }) {
  const [limit, setLimit] = useKept('received', 5);
  if (count === 0) return null;
  return (
    <Section name="While it worked" aside={`${exact(count)} received`}>
      <ReceivedList work={work} limit={limit} version={Math.min(count, limit)} />
      {count > limit && (
        <button type="button" class="more" onClick={() => setLimit(Math.min(MOST_RECEIVED, limit * 2 + 20))}>
          Show more ({exact(count - limit)} left)
        </button>
      )}
    </Section>
  );
}

function ReceivedList({ work, limit, version }: { work: Work; limit: number; version: number }) {
  const { main, allAgents } = useHere().session;
  const path = `${sessionPath(main.id)}/work/${work.id}/received?limit=${limit}`;
  const { data = [] } = useResource<view.Received[]>(path, version);
  return (
    <ol class="messages">
      {data.map(({ kind, time, from, text }) => (
        <li key={undefined}>
          <header>
            <span>
              {RECEIVED[kind]}
              {from && ` from ${allAgents.get(from)?.title ?? from}`}
            </span>
            <time>{clock(Date.parse(time))}</time>
          </header>
          <div class="received">
            {kind === 'report' ? <Markdown text={text ?? ''} /> : <p class="typed">{text}</p>}
            {text === null && <p class="muted">Its text can no longer be read.</p>}
          </div>
        </li>
      ))}
    </ol>
  );
}

export function Opening({ story }: { story: Story }) {
  return (
    <>
      {story.missing === undefined && <p class="muted">Reading…</p>}
      {story.missing && <p class="note">Text is missing, and the figures remain. {story.missing}</p>}
      {story.opening && (
        <Section name={TRIGGERS[story.work.trigger].opening} aside={clock(story.work.start)}>
          <p class="speech opening typed">{story.opening}</p>
        </Section>
      )}
    </>
  );
}

export function Answer({ story: { work, answer } }: { story: Story }) {
  if (!answer) return null;
  const own = work.busy ? 'Answer so far' : 'Answer';
  return (
    <Section name={work.absent_rounds > 0 ? 'What its parent was told' : own} aside={clock(work.end)}>
      <div class="speech">
        <Markdown text={answer} />
      </div>
    </Section>
  );
}
