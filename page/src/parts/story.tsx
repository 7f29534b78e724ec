// What was said in a turn or round: its opening, its answer, and how it ended.

import { sessionPath, useResource } from '../api';
import { useHere } from '../context';
import { clock, TRIGGERS } from '../format';
import { ownStatus, type Work } from '../model';
import type { Status, WorkDetails } from '../view';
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

const ENDINGS: Partial<Record<Status, string>> = {
  failed: 'It ended in an error.',
  stopped: 'It was stopped or interrupted.',
  abandoned: 'It has no ending: its process is gone, or it has long been silent.',
};

/** Says what became of work that did not complete. */
export function Ending({ story: { work } }: { story: Story }) {
  const ending = ENDINGS[ownStatus(work)];
  if (!ending) return null;
  return (
    <p class={`note ending ${ownStatus(work)}`}>
      {ending} Its last activity was at {clock(work.end)}.
    </p>
  );
}

export function Opening({ story }: { story: Story }) {
  return (
    <>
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
