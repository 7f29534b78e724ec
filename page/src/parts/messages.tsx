// Messages, each with who sent it to whom.

import { addressee } from '@common/tools';
import { useHere } from '../context';
import { dayAndClock } from '../format';
import { useKept } from '../kept';
import { type Message, nameOf } from '../model';
import { Excerpt, useExcerpt } from './blocks';
import { useToolCall } from './tool';

/** With `brief`, a long message is only begun, and has no button for the rest. */
export function Messages({ messages, brief = false }: { messages: Message[]; brief?: boolean }) {
  const { session } = useHere();
  return (
    <ol class="messages">
      {messages.map(({ id, time, from, to, address, delivered }) => (
        <li key={id} class={delivered ? '' : 'lost'}>
          <header>
            <span>
              {nameOf(from, session)} → {to ? nameOf(to, session) : addressee(address)}
            </span>
            {!delivered && <b>lost</b>}
            <time>{dayAndClock(time)}</time>
          </header>
          {brief ? <Excerpt of={id} /> : <Text id={id} />}
        </li>
      ))}
    </ol>
  );
}

function Text({ id }: { id: string }) {
  const [isWhole, setWhole] = useKept(id, false);
  const start = useExcerpt(id)?.text;
  if (isWhole) return <WholeText id={id} start={start} />;
  return (
    <>
      <Excerpt of={id} />
      {start?.endsWith('…') && (
        <button type="button" class="link" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </>
  );
}

function WholeText({ id, start }: { id: string; start?: string | null }) {
  const { data, trouble } = useToolCall(id);
  return <p class="typed">{data?.message ?? data?.missing ?? trouble?.why ?? start}</p>;
}
