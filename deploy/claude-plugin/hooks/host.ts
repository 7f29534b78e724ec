// What the mod needs of Claude Code. `$` may not be stored or handed to a method, so register.ts wraps it in this.
import type { AgentInfo, ChildPiece, SessionUsage } from 'claude-code';
import type { OwnSession } from './common/types.ts';

export interface Pipe {
  send(text: string): Promise<void>;
  read(): Promise<ChildPiece>;
  /** Ends the child if it still runs. */
  close(): Promise<void>;
}

export interface Host {
  open(argv: string[]): Promise<Pipe>;
  session(): Promise<Omit<OwnSession, 'type'> | undefined>;
  /** The breakdown costs a few milliseconds, and the rest nothing. */
  usage(withBreakdown: boolean): Promise<SessionUsage>;
  agents(): Promise<AgentInfo[]>;
  /** Whether there was something to stop. */
  stopAgent(id: string): Promise<boolean>;
  /** Adds a note to an agent's next request, or to the main conversation's. */
  tell(agent: string | undefined, text: string): Promise<unknown>;
  toast(text: string): void;
  /** Adds a line to the conversation on the screen, which the model does not read. */
  log(text: string): void;
  redraw(): void;
  after(milliseconds: number, run: () => void): { cancel(): void };
}
