// The shell commands of a session, or of one agent.

import { counted, exact } from '@common/format';
import type { Command, Commands } from '@common/types';
import { sessionPath, useResource, useThrottled } from '../api';
import { useHere } from '../context';
import { useKept } from '../kept';
import { type Agent, ownStatus, sum, type Work } from '../model';
import { Section, Title, WorkLink } from '../parts/blocks';
import { ToolCall } from '../parts/tool';

/** In milliseconds. */
const REFRESH = 1000;
/** The most that the server lists at once. */
const LONGEST = 5000;

export function CommandsView() {
  const { session } = useHere();
  const [isFailed, setFailed] = useKept('failed', false);
  const { found, list } = useCommands([...session.allWorks.values()], { failed: String(isFailed) }, 50);
  return (
    <>
      <Title kind="Oldest first" name={found === undefined ? 'Commands' : counted(found, 'command')}>
        <fieldset class="segments" aria-label="Outcome">
          {[false, true].map((choice) => (
            <button key={choice} type="button" aria-pressed={choice === isFailed} onClick={() => setFailed(choice)}>
              {choice ? 'Failed' : 'All'}
            </button>
          ))}
        </fieldset>
      </Title>
      {session.agents.some((agent) => agent.absent) && (
        <p class="note">The commands of agents whose transcripts are absent are not known.</p>
      )}
      <section aria-label="Commands">{list}</section>
    </>
  );
}

export function AgentCommands({ agent }: { agent: Agent }) {
  const { found, list } = useCommands(agent.rounds, { by: agent.id }, 8);
  if (!found) return null;
  return (
    <Section name="Commands" aside={counted(found, 'command')}>
      {list}
    </Section>
  );
}

/** The list is fetched anew when one of `works` has changed. */
function useCommands(works: Work[], filter: Record<string, string>, first: number) {
  const [limit, setLimit] = useKept('commands', first);
  const query = new URLSearchParams({ ...filter, limit: String(limit) });
  const path = `${sessionPath(useHere().session.main.id)}/commands?${query}`;
  const version = [sum(works, (work) => work.tool_calls + work.calls), sum(works, (work) => work.pending_tool_calls)];
  const { data, trouble } = useResource<Commands>(path, useThrottled(version.join(), REFRESH));
  if (!data) return { list: <p class="muted">{trouble?.why ?? 'Reading…'}</p> };
  const left = data.found - data.commands.length;
  const list = (
    <>
      {data.missing && <p class="note">{data.missing}</p>}
      <ol class="commands">
        {data.commands.map((command, place) => (
          <Line key={command.id} command={command} isFirst={command.work !== data.commands[place - 1]?.work} />
        ))}
      </ol>
      {left > 0 && limit < LONGEST && (
        <button type="button" class="more" onClick={() => setLimit(Math.min(LONGEST, limit * 2 + 50))}>
          Show more ({exact(left)} left)
        </button>
      )}
    </>
  );
  return { found: data.found, list };
}

/** The first of several in a row names the turn or round that ran them. */
function Line({ command, isFirst }: { command: Command; isFirst: boolean }) {
  const work = useHere().session.allWorks.get(command.work);
  return (
    <li>
      {isFirst && work && <WorkLink work={work} time={Date.parse(command.start)} />}
      <ToolCall tool={command} running={work !== undefined && ownStatus(work) === 'running'} />
    </li>
  );
}
