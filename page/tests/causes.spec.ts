// Why it cost what it did.

import { expect } from '@playwright/test';
import { partsOf, test } from './exporter';
import { Conversation, OVERVIEW, sessionId, twoTurns, wasteful } from './transcript';

test('the context has a bar for each call, and a click on a layer opens its result', async ({ page, exporter }) => {
  const main = wasteful(exporter.home);
  await page.goto(`${await exporter.start()}${OVERVIEW}`);
  const context = partsOf(page).section("The main conversation's context");
  const chart = context.getByRole('slider', { name: 'Call' });
  await expect(chart).toHaveAttribute('aria-valuetext', 'Call 5: 12.0k tokens');
  await expect(context.locator('.events button')).toHaveText(['Cache miss at call 4', 'Compacted before call 5']);
  await context.getByRole('button', { name: 'Cache miss' }).click();
  await expect(context).toContainText('It missed the cache, since the cache had expired. That cost $0.0578 more.');
  await expect(context.locator('.keys li').first()).toHaveText('Read results 40.0k');

  const { width = 0, height = 0 } = (await chart.boundingBox()) ?? {};
  await chart.click({ position: { x: (width * 2.5) / 7, y: height / 3 } });
  await expect(chart).toHaveAttribute('aria-valuenow', '3');
  await expect(context.locator('summary')).toContainText('huge.log');
  await expect(context.locator('pre')).toContainText('The log begins.');
  await chart.press('Home');
  await expect(context.locator('.keys li')).toHaveText(['Setup 10.0k']);

  main.now().prompt('More.').caching(12_000, 500).answer('Yes.');
  await expect(chart).toHaveAttribute('aria-valuemax', '6');
  await expect(chart).toHaveAttribute('aria-valuenow', '1');
});

test('a turn, an agent and a round each draw their own calls', async ({ page, exporter }) => {
  const { counter } = twoTurns(exporter.home);
  const link = await exporter.start();
  const chart = page.getByRole('slider', { name: 'Call' });
  for (const [place, calls] of Object.entries({ [`agent/${counter.id}`]: 6, [`agent/${counter.id}/round/3`]: 2 })) {
    await page.goto(`${link}${OVERVIEW}/${place}`);
    await expect(chart).toHaveAttribute('aria-valuemax', String(calls));
  }
  await partsOf(page).panel.getByRole('link', { name: 'turn 2' }).click();
  await expect(chart).toHaveAttribute('aria-valuemax', '3');
});

test('a long conversation is drawn a part at a time, and grows by its new calls', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home, 900).prompt('Go on and on.');
  const read = (number: number) => main.caching(1000 * number, 1000).tool('Read', { file_path: 'a' }, 'A.');
  for (let number = 0; number < 400; number++) read(number);
  await page.goto(`${await exporter.start()}${OVERVIEW}`);
  const chart = page.getByRole('slider', { name: 'Call' });
  await expect(chart).toHaveAttribute('aria-valuetext', 'Call 400: 400.0k tokens');
  const asked = page.waitForRequest(/context\?offset=398&limit=3/);
  read(400);
  await asked;
  await expect(chart).toHaveAttribute('aria-valuetext', 'Call 401: 401.0k tokens');
  await chart.press('Home');
  await expect(chart).toHaveAttribute('aria-valuetext', 'Call 102: 102.0k tokens');
  await page.getByRole('button', { name: 'Earlier calls' }).click();
  await expect(page.locator('.ends')).toHaveText('Call 1300');
});

test('the front view has each day by cause, and leads to the miss and the large read', async ({ page, exporter }) => {
  wasteful(exporter.home, 3 * 86_400);
  Conversation.main(exporter.home, 20 * 86_400, sessionId(2))
    .prompt('Long ago.')
    .answer('Yes.');
  await page.goto(await exporter.start());
  await page.getByRole('link', { name: 'Where the money goes' }).click();
  const [heading, chart] = [page.getByRole('heading', { level: 1 }), page.getByRole('slider', { name: 'Day' })];
  const region = (name: string) => page.getByRole('region', { name });
  await expect(heading).toHaveText('$0.2380');
  await expect(chart).toHaveAttribute('aria-valuemax', '30');
  await page.getByRole('link', { name: '7 days' }).click();
  await expect(heading).toHaveText('$0.1380');
  await expect(region('By day and cause')).toContainText('Cache misses $0.0578');
  await expect(region('Causes').getByRole('listitem').first()).toHaveText(/(Read results|\(idle\))\$0\.05[78]\d/);
  await expect(region('What would have cost less')).toContainText(/one-hour cache.*promptCacheTtl/);
  await expect(region('Costliest results').getByRole('listitem').first()).toContainText(
    /Read huge\.log: 40.0k tokens, read again by 2 calls.*Find the fault\./,
  );

  await page.getByRole('link', { name: /Cache miss after 7m0\ds idle/ }).click();
  const { section, crumbs } = partsOf(page);
  await expect(section('Costliest results').locator('summary').first()).toContainText('huge.log');
  await section('Costliest cache misses').getByRole('link').click();
  await expect(crumbs.last()).toHaveText('Turn 2');
  await expect(page.getByRole('button', { name: 'Cache miss at call 1' })).toBeVisible();
});

test('the cost is split by the size of the context, and a change of model is compared', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home, 900);
  for (const size of [10_000, 10_000, 120_000, 120_000]) {
    const model = size > 10_000 ? 'claude-haiku-4-5' : 'claude-sonnet-4-6';
    main.prompt('Go on.').caching(size, 0).answer('Yes.', { model });
  }
  const link = await exporter.start();
  const region = (name: string) => page.getByRole('region', { name });
  await page.goto(link);
  await page.getByRole('link', { name: 'Where the money goes' }).click();
  const sizes = [/^Under 50k, 2 calls\$/, /^100k to 200k, 2 calls\$/];
  await expect(region('By size of the context').getByRole('listitem')).toHaveText(sizes);
  await expect(region('Before and after a change')).toContainText(
    /Model: claude-sonnet-4-6 → claude-haiku-4-5Each turn \$.* → \$.*2 turns before and 2 since/,
  );
  await expect(page.getByText('Side calls are missing in 1 session.')).toBeVisible();
  await page.goto(`${link}${OVERVIEW}/why`);
  await expect(region('By size of the context').getByRole('listitem')).toHaveText(sizes);
});
