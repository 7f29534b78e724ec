// What is shown without a token.

import { useState } from 'preact/hooks';
import { secretIn, unlock } from '../access';
import { NO_ANSWER } from '../api';

export function Locked({ onOpen }: { onOpen: () => void }) {
  const [refusal, setRefusal] = useState<string>();
  const submit = async (event: SubmitEvent) => {
    event.preventDefault();
    const typed = String(new FormData(event.currentTarget as HTMLFormElement).get('token')).trim();
    const isOpen = await unlock(secretIn(typed) ?? typed).catch(() => undefined);
    if (isOpen) onOpen();
    else setRefusal(isOpen === false ? 'This is not the token of the exporter that runs here.' : NO_ANSWER);
  };
  return (
    <main class="locked card">
      <img src="/icon.svg" alt="" width="40" height="40" />
      <h1>This page needs its token</h1>
      <p>It shows your prompts and can stop your agents. To open it, run this on the machine that serves it:</p>
      <pre>claude-agent-exporter open</pre>
      <form onSubmit={submit}>
        <label for="token">
          Or paste the link that <code>claude-agent-exporter open --print</code> gives, or that <code>serve</code> or{' '}
          <code>demo</code> printed at its start:
        </label>
        <input id="token" name="token" type="password" autocomplete="off" required />
        <button type="submit">Open</button>
      </form>
      {refusal && (
        <p class="note" role="alert">
          {refusal}
        </p>
      )}
    </main>
  );
}
