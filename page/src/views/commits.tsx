// The commits that a session made, with what each cost and what the repository says became of it.

import { counted, exact } from '@common/format';
import type { CommitRow, Outcomes } from '@common/types';
import { useResource, useThrottled } from '../api';
import { money } from '../format';
import { billOf } from '../model';
import { Paged, Section } from '../parts/blocks';

/** In milliseconds. Each answer runs git. */
const REFRESH = 10_000;

const FATES: Partial<Record<CommitRow['fate'], { name: string; hint: string; color?: string }>> = {
  merged: { name: 'Merged', hint: 'It is on the default branch.', color: 'completed' },
  reverted: { name: 'Reverted', hint: 'It was merged, and then undone.', color: 'failed' },
  open: { name: 'Open', hint: 'It is on another branch than the default.', color: 'running' },
  gone: { name: 'Gone', hint: 'No branch has it any more.', color: 'stopped' },
};

/** `version` changes with the session's tool calls. */
export function Commits({ session, version }: { session: string; version: number }) {
  const path = `v1/outcomes?session=${encodeURIComponent(session)}`;
  const { data, isCurrent } = useResource<Outcomes>(path, useThrottled(version, REFRESH));
  if (!data || !isCurrent || data.commits.length === 0) return null;
  const rest = data.fates.find(({ fate }) => fate === 'no_commit');
  return (
    <Section name="Commits" aside={counted(data.commits.length, 'commit')}>
      <Paged items={data.commits} name="commits" first={10}>
        {(shown) => <ul class="commits">{shown.map(row)}</ul>}
      </Paged>
      {rest && <p class="muted small">Another {money(billOf(rest))} went into work without a commit.</p>}
    </Section>
  );
}

function row(made: CommitRow) {
  const { name, hint, color } = FATES[made.fate] ?? { name: 'Unknown', hint: made.why_unknown ?? '' };
  const lines = `+${exact(made.lines.added)} −${exact(made.lines.removed)}`;
  const details = [made.subject && made.commit, made.branch, made.pull_request, lines, made.why_unknown];
  return (
    <li key={made.commit}>
      <b>{made.subject ?? made.commit}</b>
      <span class={`tag ${color ?? 'muted'}`} title={hint}>
        {name}
      </span>
      <span class="muted">{details.filter(Boolean).join(' · ')}</span>
      <span class="figure">{money(billOf(made))}</span>
    </li>
  );
}
