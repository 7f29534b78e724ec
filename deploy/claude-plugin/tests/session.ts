// Starts the mod against a child process that the test plays.
import type { ChildPiece, On, RenderSurface } from 'claude-code';
import { type Engine, mock } from 'claude-code/testing';
import type { Event, Request } from '../hooks/common/types.ts';
import { NOW, SESSION } from './fixtures.ts';

/** Hooks of the test's own go before this. */
export async function startSession($: Engine, on: On) {
  const clock = mock.clock(on, { now: NOW });
  mock.store(on);
  const requests: Request[] = [];
  const toasts: (string | undefined)[] = [];
  const pieces: ChildPiece[] = [];
  let wake = () => {};
  let sendsToAbort = 0;
  on('session.start', (_, e) => ({ cwd: e.cwd }));
  on('session.id', () => ({ value: SESSION }));
  on('session.info', () => ({ value: { transcriptPath: '/home/dev/.claude/projects/shop/session-1.jsonl' } }));
  on('command.register', (_, e) => ({ value: { command: e.name } }));
  on('ui.toast', (_, e) => ({ value: void toasts.push(e.text) }));
  on('ui.log', () => ({ value: undefined }));
  on('process.open', () => ({ value: {} }));
  on('process.send', (_, e) =>
    sendsToAbort-- > 0 ? { deny: 'aborted' } : { value: void requests.push(JSON.parse(e.text)) },
  );
  on('process.read', async () => {
    while (pieces.length === 0) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
    return { value: pieces.shift() as ChildPiece };
  });
  await $.session.start({ cwd: '/home/dev/shop', surface: 'terminal', isInteractive: true });

  return {
    clock,
    requests,
    toasts,
    abortSends(count: number): void {
      sendsToAbort = count;
    },
    /** In two pieces, since a pipe keeps no lines whole. */
    async send(...events: Event[]): Promise<void> {
      const text = events.map((event) => `${JSON.stringify(event)}\n`).join('');
      pieces.push({ stream: 'stdout', text: text.slice(0, 9) }, { stream: 'stdout', text: text.slice(9) });
      wake();
      await clock.settle();
    },
    pane: <Surface extends RenderSurface>(surface: Surface, bodyColumns = 76) =>
      $.ui.mount({
        plugin: 'agent-tree',
        surface,
        component: 'Pane',
        requestId: 'agent-tree',
        props: {
          title: '',
          isFocused: true,
          bodyColumns,
          placement: 'inline',
          scroll: { offset: 0, bodyRows: 20 },
          view: {},
        },
      }),
  };
}
