// Costs in the user's currency, times in the user's locale, and names.

import { money as inCurrency } from '@common/format';
import { budgetUse } from '@common/guarding';
import type { Agent, BudgetUse, CodingAgent, Currency, Round, Stretch } from '@common/types';
import type { Cost } from './model';

const times = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(undefined, options).format;

export const clock = times({ timeStyle: 'medium', hourCycle: 'h23' });
export const shortClock = times({ timeStyle: 'short', hourCycle: 'h23' });
export const day = times({ month: 'short', day: 'numeric' });
export const date = times({ dateStyle: 'medium' });
export const month = times({ month: 'long', year: 'numeric' });
export const dayAndClock = (time: number): string => `${day(time)}, ${clock(time)}`;
export const moment = times({ dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });

let currency: Currency = { code: 'USD', symbol: '$', rate: 1 };

export function setCurrency(chosen: Currency): void {
  currency = chosen;
}

/** Dollars, in the user's currency. */
export const usd = (dollars: number): string => inCurrency(currency, dollars);
export const money = (cost: Cost): string => inCurrency(currency, cost.cost_usd, cost.incomplete);
export const budgetFigures = (budget: BudgetUse): string => budgetUse(currency, budget);
export const conversion = (): string | undefined =>
  currency.code === 'USD' ? undefined : `1 USD = ${currency.rate} ${currency.code}`;

export const lengthOf = ({ start, end }: Stretch): number => Date.parse(end) - Date.parse(start);
export const modelName = (model: string | null): string => model?.replace(/^claude-|-\d{8}$/g, '') ?? 'none yet';

export const CODING_AGENTS: Record<CodingAgent, string> = { 'claude-code': 'Claude Code', codex: 'Codex' };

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

/** As reports write it. A UUID of version 7 begins with its time, of which eight digits stay the same for a minute. */
export const shortId = (id: string): string => id.slice(0, id.length === 36 && id.slice(13, 15) === '-7' ? 13 : 8);
