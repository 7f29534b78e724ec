// The colours, marks and bars that stand beside figures.
import type { ThemeKey } from 'claude-code';
import { timeTaken } from './common/missing.ts';
import type { Limit, Status } from './common/types.ts';
import { colored, dim, type Span, type Spans } from './text.ts';

/** Work without an end runs until now. */
export const elapsed = (work: { start: string; end: string | null; end_unknown?: boolean }, now: number): string =>
  timeTaken((work.end ? Date.parse(work.end) : now) - Date.parse(work.start), Boolean(work.end && work.end_unknown));

export const STATUS_COLORS: Record<Status, ThemeKey> = {
  running: 'claude',
  completed: 'success',
  failed: 'error',
  stopped: 'warning',
  abandoned: 'inactive',
};

const STATUS_MARKS: Record<Status, string> = {
  running: '●',
  completed: '✓',
  failed: '✗',
  stopped: '■',
  abandoned: '○',
};

export const statusMark = (status: Status): Span => colored(STATUS_COLORS[status], `${STATUS_MARKS[status]} `);

export const statusWord = ({ status, stop_requested }: { status: Status; stop_requested?: boolean }): Span =>
  stop_requested ? colored('warning', 'stopping') : colored(STATUS_COLORS[status], status);

/** For a share that is worse the fuller it is. */
export const alarm = (share: number): ThemeKey | undefined =>
  share >= 0.9 ? 'error' : share >= 0.75 ? 'warning' : undefined;

export const limitColor = (limit: Limit): ThemeKey | undefined =>
  alarm(limit.used_ratio) ?? (limit.runs_out ? 'warning' : undefined);

export function bar(share: number, width: number, color: ThemeKey = 'suggestion'): Spans {
  const filled = Math.min(width, Math.max(share > 0 ? 1 : 0, Math.round(share * width)));
  return [colored(color, '█'.repeat(filled)), dim('░'.repeat(width - filled))];
}
