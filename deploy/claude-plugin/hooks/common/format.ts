// Figures as people read them. `report` writes them in the same way: tests/data/formats.json holds the cases for both.
import type { Currency, Family } from './types.ts';

/** Stands behind a cost that is known to be too low. */
export const TOO_LOW = '+?';
const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

/** Rounds half up, which `toFixed` does not always do. */
const fixed = (amount: number, places: number): string =>
  (Math.round(amount * 10 ** places) / 10 ** places).toFixed(places);

/** Two decimal places, or four below one unit, where many agents' costs lie. */
export function money({ symbol, rate }: Currency, usd: number, isTooLow = false): string {
  const [amount, mark] = [usd * rate, isTooLow ? TOO_LOW : ''];
  const fine = fixed(amount, 4);
  if (amount > 0 && Number(fine) === 0) return `<${symbol}0.0001${mark}`;
  return `${symbol}${amount > 0 && Number(fine) < 1 ? fine : fixed(amount, 2)}${mark}`;
}

export function tokens(count: number): string {
  if (count < 1000) return `${Math.round(count)}`;
  const [size, unit] = count < 999_950 ? [1e3, 'k'] : count < 999_950_000 ? [1e6, 'M'] : [1e9, 'B'];
  return `${(Math.round(count / (size / 10)) / 10).toFixed(1)}${unit}`;
}

/** Cut off and not rounded, as on a clock. */
export function duration(milliseconds: number): string {
  const whole = (unit: number) => Math.floor(Math.max(0, milliseconds) / unit);
  const pair = (large: number, small: number, [first, second]: string) =>
    `${whole(large)}${first}${`${whole(small) % (large / small)}`.padStart(2, '0')}${second}`;
  if (milliseconds < SECOND) return `${whole(1)}ms`;
  if (milliseconds < 10 * SECOND) return `${(whole(100) / 10).toFixed(1)}s`;
  if (milliseconds < MINUTE) return `${whole(SECOND)}s`;
  if (milliseconds < HOUR) return pair(MINUTE, SECOND, 'ms');
  return milliseconds < DAY ? pair(HOUR, MINUTE, 'hm') : pair(DAY, HOUR, 'dh');
}

export const percent = (share: number): string => (share > 0 && share < 0.005 ? '<1%' : `${Math.round(100 * share)}%`);

export const exact = new Intl.NumberFormat('en-US').format;

export const counted = (count: number, noun: string): string => `${exact(count)} ${noun}${count === 1 ? '' : 's'}`;

export const PRICE_BASES: Record<Family['price_basis'], string> = {
  list: 'at list price',
  contract: "at your organisation's contracted rates",
  own: 'at the prices in your config',
};
