import { existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect } from '@playwright/test';
import { partsOf, test } from './exporter';
import { Conversation, SESSION } from './transcript';

test('new lines show without losing the place', async ({ page, exporter }) => {
  const agent = Conversation.main(exporter.home).prompt('Look around.').spawn('Read everything');
  for (let file = 0; file < 20; file++) agent.tool('Read', { file_path: `file-${file}.txt` }, `Content ${file}`);
  await page.goto(`${await exporter.start()}#/session/${SESSION}/agent/${agent.id}/round/1`);
  const { panel, graph, stat, node, total } = partsOf(page);
  await panel.getByText('file-12.txt').click();
  const opened = panel.getByText('Content 12');
  await opened.scrollIntoViewIfNeeded();
  const place = await opened.boundingBox();

  const written = Date.now();
  agent.spawn('Read the rest');
  await node('Read the rest').waitFor();
  console.log(`a new agent showed after ${Date.now() - written} ms`);
  await expect(stat('Calls')).toHaveText('21');
  await expect(panel.locator('summary')).toHaveCount(21);
  await expect(total('Running')).toHaveText('2');
  await expect(graph.locator('.spawn.running')).toHaveCount(2);
  expect(Math.abs(((await opened.boundingBox())?.y ?? 0) - (place?.y ?? 99))).toBeLessThan(2);
});

test('a quiet page asks seldom, and a new call costs it little', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home, 600).prompt('Many jobs.');
  for (let job = 0; job < 100; job++) main.spawn(`Job ${job}`).answer('Done.');
  const last = main.now().spawn('The last job');
  await page.goto(`${await exporter.start()}#/session/${SESSION}`);
  const { total } = partsOf(page);
  await expect(total('Agents')).toHaveText('$10.00');
  const sizes = () =>
    (performance.getEntriesByType('resource') as PerformanceResourceTiming[]).map((entry) => entry.encodedBodySize);
  // The first call can meet the rest of the page's loading, or the moment at which the finished jobs close.
  const bytes = [];
  for (const cost of ['$10.10', '$10.20', '$10.30']) {
    await page.evaluate(() => performance.clearResourceTimings());
    last.tool('Read', { file_path: 'a' }, 'A.');
    await expect(total('Agents')).toHaveText(cost);
    bytes.push((await page.evaluate(sizes)).reduce((all, size) => all + size, 0));
  }
  expect(Math.min(...bytes)).toBeLessThan(20_000);
  expect(Math.max(...bytes)).toBeGreaterThan(1000);

  // The server holds a request until there is news, or for some seconds.
  const longest = () => Math.max(...performance.getEntriesByType('resource').map((entry) => entry.duration));
  await expect.poll(() => page.evaluate(longest)).toBeGreaterThan(3000);
});

test('the demo has a workflow and a runaway that Stop ends, and leaves nothing behind when its terminal closes', async ({
  page,
  exporter,
}) => {
  const link = await exporter.start('demo');
  await page.goto(link);
  const { node, panel, section, total, crumbs, timeline, list } = partsOf(page);
  await expect(list).toContainText([/web-shop/, /stock-service/, /docs-site/]);
  await page.getByRole('searchbox').pressSequentially('FLAKY');
  await expect(list).toHaveText([/get the flaky end-to-end test/]);
  await list.click();
  await expect(total('Unattributed')).toHaveText('$0.0455+?');
  await expect(section('Installed agents').locator('.unused')).toHaveText(['Plan', 'db-migrator', 'docs-writer']);
  await section('Installed agents').getByRole('link', { name: 'code-reviewer 1' }).click();
  await expect(crumbs.last()).toHaveText('Review the fix');

  await expect(node('Scan')).toContainText('2 of 2 ended');
  await expect(node('Scan').getByRole('img')).toHaveAccessibleName('failed');
  await node('Scan').click();
  await expect(section('Scan').getByRole('row', { name: /Scan dependencies/ })).toContainText(
    /sonnet-5-6[\d.]+k\$0\.\d+/,
  );
  await expect(timeline.getByText('Scan dependencies')).toBeVisible();
  await expect(timeline.getByText('Main conversation')).toBeHidden();

  await node('Fix the flaky test').click();
  await panel.getByRole('button', { name: 'Stop “Fix the flaky test”' }).click();
  await expect(panel.locator('.badge')).toHaveText('stopped');
  await section('Rounds').getByRole('link').click();
  await expect(section('Answer')).toContainText('I was stopped.');
  expect(await (await fetch(new URL('/metrics', link))).text()).toMatch(/cost_usd_total\{.*agent_type="code-reviewer"/);

  const folder = dirname(exporter.log.match(/watching (\S+)/)?.[1] ?? '');
  await exporter.stop('SIGHUP');
  expect([existsSync(folder), readdirSync(exporter.home)]).toEqual([false, []]);
});

test('in the demo, Stop now ends an agent without a report', async ({ page, exporter }) => {
  await page.goto(await exporter.start('demo'));
  const { node, panel, section, list } = partsOf(page);
  await list.first().click();
  await node('Fix the flaky test').click();
  await panel.getByRole('button', { name: 'Stop now' }).click();
  await expect(panel.locator('.badge')).toHaveText('stopped');
  await section('Rounds').getByRole('link').click();
  await expect(section('Task')).toBeVisible();
  await expect(section('Answer')).toHaveCount(0);
});
