// Figures as people read them, in the same form as `report`.
import type { ThemeKey } from 'claude-code';
import type { Currency, Limit, Status } from './protocol.ts';
import { colored, dim, type Span, type Spans } from './text.ts';

export function money({ symbol, rate }: Currency, usd: number, isTooLow = false): string {
  const amount = usd * rate;
  const places = usd === 0 || amount >= 1 ? 2 : 4;
  // Of two equally near figures, such as for 1.125, `report` takes the even one and toFixed the higher.
  const isTie = Number.isInteger(amount * 2 ** (places + 1)) && (amount * 10 ** places) % 2 === 0.5;
  return `${symbol}${(isTie ? amount - 0.25 / 10 ** places : amount).toFixed(places)}${isTooLow ? '+?' : ''}`;
}

export function tokens(count: number): string {
  if (count < 1000) return `${count}`;
  if (count < 999_950) return `${(count / 1e3).toFixed(1)}k`;
  return count < 999_950_000 ? `${(count / 1e6).toFixed(1)}M` : `${(count / 1e9).toFixed(1)}B`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const pair = (large: number, small: number, [first, second]: string) =>
    `${Math.floor(large)}${first}${`${Math.floor(small)}`.padStart(2, '0')}${second}`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return pair(seconds / 60, seconds % 60, 'ms');
  if (seconds < 86_400) return pair(seconds / 3600, (seconds / 60) % 60, 'hm');
  return pair(seconds / 86_400, (seconds / 3600) % 24, 'dh');
}

/** Work without an end runs until now. */
export const elapsed = (work: { start: string; end: string | null }, now: number): string =>
  duration((work.end ? Date.parse(work.end) : now) - Date.parse(work.start));

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const percent = (share: number): string => (share > 0 && share < 0.005 ? '<1%' : `${Math.round(100 * share)}%`);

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
