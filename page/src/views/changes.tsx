// The files that a session changed, as a tree, with each change's diff and author.

import { counted, exact } from '@common/format';
import type { Change, ChangedFile, Changes } from '@common/types';
import type { ComponentChildren } from 'preact';
import { sessionPath, useResource, useThrottled } from '../api';
import { useHere } from '../context';
import { useKept } from '../kept';
import { nameOf, sum } from '../model';
import { Paged, Title, WorkLink } from '../parts/blocks';
import { Diff } from '../parts/diff';
import { useToolCall } from '../parts/tool';
import { Commits } from './commits';

/** In milliseconds. Each answer reads all of the session's edits. */
const REFRESH = 3000;

/** A file, with what is left of its path below the folder that lists it. */
interface Entry {
  steps: string[];
  file: ChangedFile;
}

export function ChangesView() {
  const { session } = useHere();
  const results = sum([...session.allWorks.values()], (work) => work.tool_calls - work.pending_tool_calls);
  const version = useThrottled(results, REFRESH);
  const { data, trouble } = useResource<Changes>(`${sessionPath(session.main.id)}/changes`, version);
  if (!data) return <p class="muted">{trouble?.why ?? 'Reading…'}</p>;
  return (
    <>
      <Title kind="Changes" name={counted(data.files.length, 'file')}>
        <Lines changes={data.files.flatMap((file) => file.changes)} />
      </Title>
      <Commits session={session.main.id} version={results} />
      {data.missing && <p class="note">Some changes are missing. {data.missing}</p>}
      {session.agents.some((agent) => agent.absent) && (
        <p class="note">The changes of agents whose transcripts are absent are not known.</p>
      )}
      <Folder entries={data.files.map((file) => ({ steps: file.path.split(/(?<=[\\/])/), file }))} />
      <p class="muted">These were made with editing tools. What commands did to files is not recorded.</p>
    </>
  );
}

function Folder({ path = '', entries }: { path?: string; entries: Entry[] }) {
  const groups = [...Map.groupBy(entries, ({ steps }) => steps[0] ?? '').values()];
  const isFile = (group: Entry[]) => group[0]?.steps.length === 1;
  groups.sort((one, other) => Number(isFile(one)) - Number(isFile(other)));
  const item = (group: Entry[]) => {
    const [first] = group;
    if (!first) return null;
    if (isFile(group)) return <File key={first.file.path} name={first.steps.join('')} file={first.file} />;
    // Folders that hold nothing but the next one share a line.
    const depth = first.steps.findIndex(
      (step, place) => !group.every(({ steps }) => steps[place] === step && place < steps.length - 1),
    );
    const name = first.steps.slice(0, depth).join('');
    return (
      <OpenFolder key={name} name={name} path={path + name}>
        <Folder path={path + name} entries={group.map(({ steps, file }) => ({ steps: steps.slice(depth), file }))} />
      </OpenFolder>
    );
  };
  return (
    <Paged items={groups} name={path}>
      {(shown) => <ul class="files">{shown.map(item)}</ul>}
    </Paged>
  );
}

function OpenFolder({ name, path, children }: { name: string; path: string; children: ComponentChildren }) {
  const [open, setOpen] = useKept(path, true);
  return (
    <li>
      <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary class="muted">{name}</summary>
        {children}
      </details>
    </li>
  );
}

function File({ name, file }: { name: string; file: ChangedFile }) {
  const { session } = useHere();
  const [open, setOpen] = useKept(file.path, false);
  const authors = new Set(file.changes.map(({ by }) => nameOf(session.allAgents.get(by) ?? session.main, session)));
  return (
    <li>
      <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary class="file">
          <b>{name}</b>
          {file.created && <span class="tag completed">New</span>}
          <span class="muted authors">{[...authors].join(', ')}</span>
          <Lines changes={file.changes} />
        </summary>
        {open && (
          <Paged items={file.changes} name={file.path} first={10}>
            {(shown) => shown.map((change) => <OneChange key={change.tool_call} change={change} />)}
          </Paged>
        )}
      </details>
    </li>
  );
}

function OneChange({ change }: { change: Change }) {
  const { session } = useHere();
  const { data, trouble } = useToolCall(change.tool_call);
  const work = session.allWorks.get(change.work);
  return (
    <div class="inside">
      {work && <WorkLink work={work} time={Date.parse(change.time)} />}
      {data ? <Diff details={data} /> : <p class="muted">{trouble?.why ?? 'Reading…'}</p>}
    </div>
  );
}

function Lines({ changes }: { changes: Change[] }) {
  return (
    <span class="figure lines">
      <span class="completed">+{exact(sum(changes, (change) => change.added_lines))}</span>{' '}
      <span class="failed">−{exact(sum(changes, (change) => change.removed_lines))}</span>
    </span>
  );
}
