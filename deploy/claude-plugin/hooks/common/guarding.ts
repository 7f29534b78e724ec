// The words for a session's budgets and its halt.
import { exact, money, percent } from './format.ts';
import type { BudgetUse, Currency, Halt } from './types.ts';

/** The exporter sets the amount. It is in dollars, as the budgets are. */
export const ALLOW_MORE = 'Allow $5 more';
export const STAND_IN = 'A model has no price, so the budgets count it at a cautious stand-in price.';

const BUDGET_NAMES: Record<string, string> = {
  round_usd: "An agent's round",
  turn_usd: 'This turn',
  session_usd: 'This session',
  day_usd: 'Today',
  week_usd: 'This week',
  month_usd: 'This month',
  rounds_per_agent: "An agent's rounds",
  spawns_per_turn: 'Spawns in this turn',
  spawns_per_minute: 'Spawns in a minute',
  limit_percent: 'Usage limit',
};

export const budgetName = ({ rule, action }: BudgetUse): string => `${BUDGET_NAMES[rule] ?? rule} (${action}s)`;

/** A limit of nothing is used up from the start. */
export const shareUsed = ({ used, limit }: BudgetUse): number => (limit > 0 ? used / limit : 1);

export function budgetUse(currency: Currency, { unit, used, limit }: BudgetUse): string {
  const write = { usd: (usd: number) => money(currency, usd), count: exact, percent: (n: number) => percent(n / 100) };
  return `${write[unit](used)} of ${write[unit](limit)}`;
}

export const haltText = ({ reason, ends_at_prompt }: Halt): string =>
  `Halted${ends_at_prompt ? ' until your next prompt' : ''}: ${reason}.`;
