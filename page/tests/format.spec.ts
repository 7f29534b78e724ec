// The page and the pane write figures as the terminal does, which is tested on the same cases.

import { readFileSync } from 'node:fs';
import { duration, money, percent, tokens } from '@common/format';
import { expect, test } from '@playwright/test';

const DOLLARS = { code: 'USD', symbol: '$', rate: 1 };
const cases = JSON.parse(readFileSync('../tests/data/formats.json', 'utf8'));

test('money, durations, tokens and percentages read as in the terminal', () => {
  for (const { usd, too_low, currency = DOLLARS, text } of cases.money)
    expect(money(currency, usd, too_low)).toBe(text);
  for (const { milliseconds, text } of cases.durations) expect(duration(milliseconds)).toBe(text);
  for (const { count, text } of cases.tokens) expect(tokens(count)).toBe(text);
  for (const { ratio, text } of cases.percentages) expect(percent(ratio)).toBe(text);
});
