// The connection to `claude-agent-exporter pane`, in lines of JSON.

import type { Event, Request } from './common/types.ts';
import type { Host, Pipe } from './host.ts';
import { PROGRAM_PATH } from './program.ts';

const PROGRAM = 'claude-agent-exporter';
/** The exit code for a command line that the program does not understand. */
const USAGE_ERROR = 2;
/** A spawn waits no longer for its verdict, and then goes ahead. */
const VERDICT_MILLISECONDS = 2000;
/** A child that works has said something by then. */
const GREETING_MILLISECONDS = 5000;

export interface Listener {
  hear(event: Event): void;
  /** `fault` is one line that says what to do. */
  lose(fault: string): void;
}

export class Child {
  readonly #host: Host;
  readonly #listener: Listener;
  readonly #waiting = new Map<number, (denial?: string) => void>();
  #pipe?: Pipe;
  #isStarting = false;
  /** Each request waits for the one before, so that one that is tried again keeps its place. */
  #sent = Promise.resolve();
  #greeting?: { cancel(): void };

  constructor(host: Host, listener: Listener) {
    this.#host = host;
    this.#listener = listener;
  }

  /** Starts it unless it runs, and says whether it did. */
  async start(): Promise<boolean> {
    if (this.#pipe || this.#isStarting) return false;
    this.#isStarting = true;
    const pipe = await this.#host
      .open([PROGRAM_PATH, 'pane'])
      .catch(() => this.#host.open([PROGRAM, 'pane']))
      .catch((error) => this.#listener.lose(whyNotStarted(error)));
    this.#isStarting = false;
    if (!pipe) return false;
    [this.#pipe, this.#sent] = [pipe, Promise.resolve()];
    this.#greeting = this.#host.after(GREETING_MILLISECONDS, () =>
      this.#listener.lose(`${PROGRAM} does not answer. Run \`${PROGRAM} doctor\`, and restart Claude Code.`),
    );
    void this.#listen(pipe)
      .catch((error) => `${PROGRAM} gave an answer that cannot be read (${error}). Update it and the plugin.`)
      .then((fault) => {
        this.#pipe = undefined;
        this.#greeting?.cancel();
        pipe.close().catch(() => {});
        for (const answer of this.#waiting.values()) answer();
        this.#listener.lose(fault);
      });
    return true;
  }

  send(request: Request): void {
    const [pipe, line] = [this.#pipe, `${JSON.stringify(request)}\n`];
    // If the child has gone, reading finds that out.
    this.#sent = this.#sent.then(() => pipe?.send(line)).catch(() => {});
  }

  /** Gives the reason why the agent may not start, if there is one. */
  askToSpawn(ticket: number, parent: string | undefined): Promise<string | undefined> {
    if (!this.#pipe) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const timer = this.#host.after(VERDICT_MILLISECONDS, () => answer());
      const answer = (denial?: string) => {
        timer.cancel();
        this.#waiting.delete(ticket);
        resolve(denial);
      };
      this.#waiting.set(ticket, answer);
      this.send({ type: 'spawn', ticket, parent: parent ?? null });
    });
  }

  /** Ends with the child, and gives the line to show. */
  async #listen(pipe: Pipe): Promise<string> {
    let unfinished = '';
    for (;;) {
      const piece = await pipe.read();
      if ('exit' in piece) {
        return piece.exit.code === USAGE_ERROR
          ? `${PROGRAM} is older than this plugin. Update it, and restart Claude Code.`
          : `${PROGRAM} has ended, and starts again with your next prompt. If that fails, run \`${PROGRAM} doctor\`.`;
      }
      if (piece.stream !== 'stdout' || !('text' in piece)) continue;
      const lines = piece.text.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      for (const line of lines) this.#dispatch(JSON.parse(line));
    }
  }

  #dispatch(event: Event): void {
    this.#greeting?.cancel();
    this.#greeting = undefined;
    if (event.type === 'verdict') this.#waiting.get(event.ticket)?.(event.denial ?? undefined);
    else this.#listener.hear(event);
  }
}

/** Claude Code throws a TypeError for a call that it does not have. */
const whyNotStarted = (error: unknown): string =>
  error instanceof TypeError
    ? 'this Claude Code is too old for the pane. Update it.'
    : `${PROGRAM} is not on the PATH. Install it there, and restart Claude Code.`;
