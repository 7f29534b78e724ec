import { existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect } from '@playwright/test';
import { partsOf, test } from './exporter';
import { Conversation, SESSION } from './transcript';

test('new lines show without losing the place, and Stop turns to Stopping', async ({ page, exporter }) => {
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

  await panel.getByRole('button', { name: 'Stop', exact: true }).click();
  await expect(panel.getByRole('alert')).toContainText('plugin is not installed');
  await expect(node('Read the rest')).toContainText('Stopping…');
  await page.reload();
  await expect(panel.getByRole('button', { name: 'Stopping…' })).toBeVisible();
  agent.now().answer('I was stopped.');
  await expect(panel.locator('.badge')).toHaveText('stopped');
});

test('the page needs its token, and goes on after a restart', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home).prompt('A private prompt');
  const link = new URL(await exporter.start());
  for (const address of [link.origin, `${link.origin}/?token=wrong`]) {
    await page.goto(address);
    await expect(page.getByRole('heading', { name: 'This page needs its link' })).toBeVisible();
    await expect(page.getByText('A private prompt')).toHaveCount(0);
  }
  await page.goto(link.href);
  await expect(page.getByText('A private prompt')).toBeVisible();
  await exporter.stop();
  await expect(page.getByRole('status')).toContainText('does not answer');
  main.answer('Ten cents.');
  await exporter.start('--web.listen-address', link.host);
  await expect(page.getByText('$0.10')).toBeVisible();
  await expect(page.getByRole('status')).toHaveText('Live');
});

test('the demo has a workflow and a runaway that Stop ends, and leaves nothing behind', async ({ page, exporter }) => {
  const link = await exporter.start('demo');
  await page.goto(link);
  const { node, panel, section, total, crumbs, timeline } = partsOf(page);
  await expect(page.getByRole('main').getByRole('listitem')).toContainText([/web-shop/, /stock-service/, /docs-site/]);
  await page.getByRole('searchbox').pressSequentially('FLAKY');
  await expect(page.getByRole('main').getByRole('listitem')).toHaveText([/Fix the flaky test/]);
  await page.getByText('Some customers are charged twice').click();
  await expect(total('Unattributed')).toHaveText('$0.046');
  await expect(section('Installed agents').locator('.unused')).toHaveText(['Plan', 'db-migrator', 'docs-writer']);
  await section('Installed agents').getByRole('link', { name: 'code-reviewer 1' }).click();
  await expect(crumbs.last()).toHaveText('Review the fix');

  await expect(node('Scan')).toContainText('2 of 2 ended');
  await expect(node('Scan').getByRole('img')).toHaveAccessibleName('failed');
  await node('Scan').click();
  await expect(section('Scan').getByRole('row', { name: /Scan dependencies/ })).toContainText(
    /sonnet-5-6[\d.]+K\$0\.\d+/,
  );
  await expect(timeline.getByText('Scan dependencies')).toBeVisible();
  await expect(timeline.getByText('Main conversation')).toBeHidden();

  await node('Fix the flaky test').click();
  await panel.getByRole('button', { name: 'Stop', exact: true }).click();
  await expect(panel.locator('.badge')).toHaveText('stopped');
  await section('Rounds').getByRole('link').click();
  await expect(section('Answer')).toContainText('I was stopped.');
  expect(await (await fetch(new URL('/metrics', link))).text()).toMatch(/cost_usd_total\{.*agent_type="code-reviewer"/);

  const folder = dirname(exporter.log.match(/watching (\S+)/)?.[1] ?? '');
  await exporter.stop();
  expect([existsSync(folder), readdirSync(exporter.home)]).toEqual([false, []]);
});
