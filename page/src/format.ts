// Figures as text.

import type { Cost } from './model';
import type { Agent, Currency, Round, Stretch } from './view';

const number = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat('en-US', options).format;
const fixed = (places: number) => number({ minimumFractionDigits: places, maximumFractionDigits: places });
const [cents, mills] = [fixed(2), fixed(3)];
const date = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(undefined, options).format;

export const exact = number({});
export const compact = number({ notation: 'compact', maximumSignificantDigits: 3 });
export const clock = date({ timeStyle: 'medium', hourCycle: 'h23' });
export const shortClock = date({ timeStyle: 'short', hourCycle: 'h23' });
export const day = date({ month: 'short', day: 'numeric' });
export const moment = date({ dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });

let currency: Currency = { code: 'USD', symbol: '$', rate: 1 };

export function setCurrency(chosen: Currency): void {
  currency = chosen;
}

/** Dollars, in the user's currency. */
export function usd(dollars: number): string {
  const amount = dollars * currency.rate;
  if (amount > 0 && amount < 0.0005) return `<${currency.symbol}0.001`;
  return `${currency.symbol}${(amount > 0 && amount < 0.0995 ? mills : cents)(amount)}`;
}

/** Stands behind a cost that is known to be too low, as in the terminal. */
export const TOO_LOW = '+?';
export const money = (cost: Cost): string => `${usd(cost.cost_usd)}${cost.incomplete ? TOO_LOW : ''}`;
export const conversion = (): string | undefined =>
  currency.code === 'USD' ? undefined : `1 USD = ${currency.rate} ${currency.code}`;

export const lengthOf = ({ start, end }: Stretch): number => Date.parse(end) - Date.parse(start);

export function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (milliseconds < 1000) return `${Math.round(milliseconds)}ms`;
  if (seconds < 10) return `${(milliseconds / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m ${seconds % 60}s`;
  return hours < 48 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

export const counted = (count: number, noun: string): string => `${exact(count)} ${noun}${count === 1 ? '' : 's'}`;
export const modelName = (model: string | null): string => model?.replace(/^claude-|-\d{8}$/g, '') ?? 'none yet';

export type Origin = Agent['origin'];

export const ORIGIN_NAMES: Record<Origin, string> = {
  builtin: 'Built in',
  project: 'Project',
  user: 'User',
  plugin: 'Plugin',
  custom: 'Custom',
};

export const ORIGINS = Object.keys(ORIGIN_NAMES) as Origin[];

/** What began a turn or round, and the words before the name of who did. */
export const TRIGGERS: Record<Round['trigger'], { opening: string; by: string }> = {
  prompt: { opening: 'Prompt', by: 'Prompted by' },
  spawn: { opening: 'Task', by: 'Spawned by' },
  message: { opening: 'Message', by: 'Woken by' },
  resume: { opening: 'Message', by: 'Resumed by' },
  notification: { opening: 'Report', by: 'Woken by a report, for' },
  schedule: { opening: 'Scheduled work', by: 'Woken on schedule, for' },
  compaction: { opening: 'Compaction', by: 'Compacted, for' },
  warmup: { opening: 'Warm-up', by: 'Warmed up by' },
  continuation: { opening: 'Continuation', by: 'Went on, for' },
};
