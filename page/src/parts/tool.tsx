// A tool call, which opens to its input and output.

import { duration } from '@common/format';
import { CANCELLATIONS } from '@common/tools';
import type * as view from '@common/types';
import { type Loaded, sessionPath, useResource } from '../api';
import { useHere } from '../context';
import { lengthOf } from '../format';
import { useKept } from '../kept';
import { Diff } from './diff';
import { Mark } from './icons';
import { Path } from './text';

export function useToolCall(id: string, version?: string): Loaded<view.ToolCallDetails> {
  return useResource(`${sessionPath(useHere().session.main.id)}/tool-calls/${id}`, version);
}

/** `running` is whether its turn or round is. */
function statusOf({ outcome, background, cancellation }: view.ToolCall, running: boolean): view.Status {
  if (cancellation) return 'stopped';
  if (background === 'running' || background === 'unknown') return background === 'running' ? background : 'abandoned';
  if (!outcome) return running ? 'running' : 'abandoned';
  return outcome === 'ok' ? 'completed' : 'failed';
}

export function ToolCall(props: { tool: view.ToolCall; running: boolean; open?: boolean }) {
  const { tool, running } = props;
  const [open, setOpen] = useKept(tool.id, props.open ?? false);
  const status = statusOf(tool, running);
  return (
    <details class="tool" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Mark status={status} />
        <b>{tool.name}</b>
        <code>{tool.is_about_file ? <Path path={tool.gist} /> : tool.gist}</code>
        <span class="figure muted">{tool.cancellation ?? (tool.outcome && duration(lengthOf(tool)))}</span>
      </summary>
      {open && <Details tool={tool} status={status} />}
    </details>
  );
}

/** A tool call that is known only by its id, such as the one behind a layer of the context. */
export function ToolCallById({ id, open }: { id: string; open?: boolean }) {
  const { data, trouble } = useToolCall(id);
  if (!data) return <p class="muted">{trouble?.why ?? 'Reading…'}</p>;
  return <ToolCall tool={data} running={false} open={open} />;
}

function Details({ tool, status }: { tool: view.ToolCall; status: view.Status }) {
  const { session, onward } = useHere();
  const { data, trouble } = useToolCall(tool.id, status);
  if (!data) return <div class="inside muted">{trouble?.why ?? 'Reading…'}</div>;
  const started = [...session.allWorks.values()].filter((work) => work.kind === 'round' && work.tool_call === tool.id);
  return (
    <div class="inside">
      {data.missing && <p class="note">{data.missing}</p>}
      {data.command !== null && <pre class="command">{data.command}</pre>}
      {data.fields.length > 0 && (
        <dl class="fields">
          {data.fields.map(({ name, value }) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
        </dl>
      )}
      {data.message !== null && <p class="typed">{data.message}</p>}
      <Diff details={data} />
      <p class={`outcome ${status}`}>{outcomeOf(tool, data, status)}</p>
      {data.user_said && <p class="speech opening typed">{data.user_said}</p>}
      {data.background_notice && <p class="typed">{data.background_notice}</p>}
      {started.length === 1 && started[0] && <a href={onward(started[0])}>Open the round that this started</a>}
      {data.output && <pre>{data.output}</pre>}
    </div>
  );
}

const IN_BACKGROUND: Partial<Record<view.Status, string>> = {
  running: 'Running in the background…',
  completed: 'Succeeded in the background',
  failed: 'Failed in the background',
};

function outcomeOf(tool: view.ToolCall, details: view.ToolCallDetails, status: view.Status): string {
  if (tool.cancellation) return CANCELLATIONS[tool.cancellation];
  if (tool.background) return IN_BACKGROUND[status] ?? 'Sent to the background. How it ended is not known';
  if (!tool.outcome) return status === 'running' ? 'Running…' : 'No result came';
  const failure = details.exit_code === null ? 'Failed' : `Exit code ${details.exit_code}`;
  return `${status === 'failed' ? failure : 'Succeeded'} after ${duration(lengthOf(tool))}`;
}
