// All of a session's messages, or those of one sender or recipient.

import { counted } from '@common/format';
import { useHere } from '../context';
import { useKept } from '../kept';
import { nameOf } from '../model';
import { Paged, Title } from '../parts/blocks';
import { Messages } from '../parts/messages';

export function MessagesView() {
  const { session } = useHere();
  const [chosen, choose] = useKept('party', '');
  const parties = new Set(session.messages.flatMap(({ from, to }) => (to ? [from, to] : [from])));
  const messages = session.messages.filter(({ from, to }) => !chosen || from.id === chosen || to?.id === chosen);
  return (
    <>
      <Title kind="Oldest first" name={counted(messages.length, 'message')}>
        <select aria-label="From or to" value={chosen} onInput={(event) => choose(event.currentTarget.value)}>
          <option value="">From or to anyone</option>
          {[...parties].map((party) => (
            <option key={party.id} value={party.id}>
              {nameOf(party, session)}
            </option>
          ))}
        </select>
      </Title>
      <section aria-label="Messages">
        <Paged items={messages}>{(shown) => <Messages messages={shown} />}</Paged>
      </section>
    </>
  );
}
