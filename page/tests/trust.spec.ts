// The page must not mislead.

import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Family, Round } from '@common/types';
import { expect } from '@playwright/test';
import { partsOf, test } from './exporter';
import { Conversation, OVERVIEW, twoTurns } from './transcript';

const recording = (name: string) => ['--claude-dir', `../tests/data/recordings/${name}/claude`];

test('a hung or absent exporter is named with the time, also in full screen', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home).prompt('Go.');
  const link = new URL(await exporter.start());
  await page.goto(`${link}${OVERVIEW}`);
  const { pulse, graph, total } = partsOf(page);
  await graph.getByRole('button', { name: 'Full screen' }).click();
  await expect(pulse).toHaveText('Live');
  exporter.signal('SIGSTOP');
  await expect(pulse).toHaveText(/Not live since \d\d:\d\d:\d\d\. The exporter does not answer/);
  await expect(pulse).toBeInViewport({ ratio: 0.99 });
  exporter.signal('SIGCONT');
  await expect(pulse).toHaveText('Live');
  await graph.getByRole('button', { name: 'Full screen' }).click();

  await exporter.stop();
  await expect(pulse).toContainText('does not answer');
  main.answer('Ten cents.');
  await exporter.start('--web.listen-address', link.host);
  await expect(total('Cost')).toHaveText('$0.1000');
  await expect(pulse).toHaveText('Live');
});

test('a store that cannot be written is named', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home).prompt('Go.');
  await page.goto(`${await exporter.start()}${OVERVIEW}`);
  const { pulse, total } = partsOf(page);
  await expect(total('Cost')).toHaveText('$0.00');
  const store = join(exporter.home, '.local/state/claude-agent-exporter/store.sqlite');
  const sql = (statement: string) => execFileSync('sqlite3', ['-cmd', '.timeout 20000', store, statement]);
  sql("CREATE TRIGGER refuse BEFORE INSERT ON batches BEGIN SELECT raise(ABORT, 'no room'); END");
  main.answer('Ten cents.');
  await expect(pulse).toHaveText(/Not live since \d\d:\d\d:\d\d\. Cannot keep the store/);
  await expect(total('Cost')).toHaveText('$0.00');
  sql('DROP TRIGGER refuse');
  await expect(total('Cost')).toHaveText('$0.1000');
  await expect(pulse).toHaveText('Live');
});

test('rows hold still under the pointer, and Stop hits the agent that was aimed at', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home, 20).prompt('Go.');
  const [first, second] = [main.spawn('First'), main.spawn('Second'), main.spawn('Third')];
  await page.goto(`${await exporter.start()}${OVERVIEW}`);
  const { section, total, orders } = partsOf(page);
  await expect(section('Last turn')).toContainText('Go.');
  await page.getByRole('button', { name: 'Stop “Second”' }).hover();
  first.answer('Done.');
  main.answer('Under way.').prompt('A prompt that takes up several lines in the row above. '.repeat(5)).spawn('Fourth');
  await expect(total('Done')).toHaveText('1');
  await expect(section('Last turn')).toContainText('several lines');
  await page.mouse.down();
  await page.mouse.up();
  await expect(orders.getByRole('listitem')).toHaveText([/“Second” is ordered to stop/]);
  expect(exporter.run(['stop', '--list'])).toContain(second.id);
  await page.mouse.move(5, 5);
  await expect(section('Running now').getByRole('link')).toHaveText([/Second/, /Third/, /Fourth/]);
});

test('the button follows the orders, and goes on saying that the plugin is missing', async ({ page, exporter }) => {
  const agent = Conversation.main(exporter.home, 20).prompt('Go.').spawn('Read');
  agent.spawn('Read more');
  await page.goto(`${await exporter.start()}${OVERVIEW}/agent/${agent.id}`);
  const { orders, node, stat } = partsOf(page);
  const stop = page.getByRole('button', { name: 'Stop “Read”' });
  await stop.click();
  agent.now().tool('Read', { file_path: 'a' }, 'A.');
  await expect(stat('Cost')).toHaveText('$0.2000');
  await page.reload();
  await expect(orders.getByRole('alert')).toContainText('Nothing will be stopped: the plugin is not installed');
  await expect(node('Read more')).toContainText('Not stopping');
  await expect(page.getByText('Stopping…')).toHaveCount(0);
  await orders.getByRole('button', { name: 'Take back' }).click();
  await page.mouse.move(5, 5);
  await expect(stop).toBeEnabled();
  expect(exporter.run(['stop', '--list'])).toContain('No orders');

  exporter.run(['stop', String(agent.id), '--reason', 'it loops']);
  await expect(orders).toContainText('“Read” is ordered to stop: it loops.');
  await expect(stop).toHaveCount(0);
  exporter.run(['stop', '--lift', '--all']);
  await expect(orders).toHaveCount(0);
  await expect(stop).toBeEnabled();
});

test('a command that failed in the background, and a Write over a file, show as they were', async ({
  page,
  exporter,
}) => {
  const patch = [{ oldStart: 7, newStart: 7, lines: [' keep', '-old', '+new'] }];
  const main = Conversation.main(exporter.home).prompt('Go.');
  main.tool('Write', { file_path: 'a.txt', content: 'keep\nnew' }, 'Updated.', false, { structuredPatch: patch });
  main.tool('Bash', { command: 'make all', run_in_background: true }, 'Started.', false, { backgroundTaskId: 'b1' });
  const summary = 'Background command "make all" failed with exit code 2';
  const notice = `<task-notification><task-id>b1</task-id><status>failed</status><summary>${summary}</summary></task-notification>`;
  main.answer('Building.').prompt(notice, { kind: 'task-notification' }).answer('It failed.');
  await page.goto(`${await exporter.start()}${OVERVIEW}`);
  const { panel, section } = partsOf(page);
  await section('Last turn').getByText('Go.').click();
  await panel.locator('summary', { hasText: 'make all' }).click();
  await expect(panel.locator('.outcome')).toHaveText('Failed in the background');
  await expect(panel).toContainText(summary);
  await panel.getByText('a.txt').click();
  await expect(panel.locator('.diff > *')).toHaveText(['From line 7', '  keep', '− old', '+ new']);
});

test('a turn limit is shown', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home).prompt('Go.');
  const agent = main.spawn('Hurry').tool('Read', { file_path: 'a' }, 'A.');
  const notice = `<task-notification><task-id>${agent.id}</task-id><status>completed</status></task-notification>`;
  main.prompt(notice, { kind: 'task-notification', turnLimit: { turns: 1 } }).answer('It ran out.');
  await page.goto(`${await exporter.start()}${OVERVIEW}/agent/${agent.id}`);
  await expect(partsOf(page).panel).toContainText('It reached its turn limit');
});

test('a killed workflow says so', async ({ page, exporter }) => {
  await page.goto(await exporter.start(...recording('workflow')));
  const { panel, list, section } = partsOf(page);
  await list.click();
  await page.getByRole('navigation', { name: 'Views' }).getByText('crawl-shop').click();
  await expect(panel.locator('.badge')).toHaveText('stopped');
  await expect(panel).toContainText('It was stopped before its end');
  await expect(section('Crawl').getByRole('link')).toHaveCount(2);
});

test('agents without a file are shown with what their parent was told', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home).prompt('Go.');
  const agent = main.spawn('Count the shelves', 'Count them.').answer('Twelve.');
  const notice = `<task-notification><task-id>${agent.id}</task-id><status>completed</status><result>Twelve.</result></task-notification>`;
  main.tool('SendMessage', { to: agent.id, message: 'Hurry.' }, 'Queued.', false, { success: true });
  main.prompt(notice, { kind: 'task-notification' }).answer('Twelve, it says.');
  rmSync(main.file.replace('.jsonl', ''), { recursive: true });
  await page.goto(await exporter.start());
  const { list, total, node, graph, panel, section } = partsOf(page);
  await expect(list).toContainText('$0.3000+?side calls missing1 agent');
  await list.click();
  await expect(total('Cost')).toHaveText('$0.3000+?');
  await expect(panel).toContainText('1 round of agents whose transcripts are absent');
  await expect(section('Installed agents').getByRole('link')).toHaveText('Explore 1');
  await expect(graph.getByRole('button', { name: '1 message between' })).toBeVisible();
  await node('Count the shelves').click();
  await expect(panel).toContainText("This agent's transcript is absent");
  await expect(section('Task')).toContainText('Count them.');
  await expect(section('What its parent was told')).toContainText('Twelve.');
});

test('every cost that leaves out an unpriced model is marked, in the chosen currency', async ({ page, exporter }) => {
  const main = Conversation.main(exporter.home).prompt('Go.');
  const lead = main.spawn('Lead');
  lead.spawn('Helper').answer('Done.', { model: 'novel-1' });
  lead.answer('Done.');
  main.answer('Done.');
  await page.goto(`${await exporter.start('--currency', 'EUR=2')}${OVERVIEW}`);
  const { total, node, section, stat, panel } = partsOf(page);
  const totals = { Cost: '€0.8000+?', Agents: '€0.4000+?', 'Main conversation': '€0.4000' };
  for (const [name, figure] of Object.entries(totals)) await expect(total(name)).toHaveText(figure);
  await expect(section('Last turn')).toContainText('€0.8000+?');
  await expect(panel).toContainText('60,000 tokens without a price (novel-1');
  await expect(node('Helper')).toContainText('€0.00+?');
  await node('Lead').click();
  await expect(stat('Cost')).toHaveText('€0.4000');
  await expect(stat('With all it started')).toHaveText('€0.4000+?');
});

test('a branch says where the cost of the agents that it took over is counted', async ({ page, exporter }) => {
  const link = await exporter.start(...recording('branch'));
  const headers = { authorization: `Bearer ${new URL(link).searchParams.get('token')}` };
  const get = async (path: string) => (await fetch(new URL(`/api/v1/sessions${path}`, link), { headers })).json();
  const { turns, agents }: Family = await get(`/${(await get('?sort=oldest')).sessions[0].id}`);
  const sessionOf = (round: Round) => turns.find((turn) => turn.id === round.turn)?.session;
  const woken = agents.flatMap((agent) => agent.rounds.map(sessionOf).filter((session) => session !== agent.session));
  await page.goto(`${link}#/session/${woken[0]}`);
  await expect(page.getByRole('region', { name: 'Totals' })).toContainText(/from another session cost \$0\.\d*[1-9]/);
});

test('an open tip follows the messages', async ({ page, exporter }) => {
  const { main, counter } = twoTurns(exporter.home);
  await page.goto(`${await exporter.start()}${OVERVIEW}`);
  await partsOf(page).graph.getByRole('button', { name: '1 message between' }).focus();
  const tip = page.getByRole('tooltip').getByRole('listitem');
  await expect(tip).toHaveText([/Main conversation → Count the shelves.*Once more/]);
  main.now().prompt('Again.').wake(counter, 'A third time.');
  await expect(tip).toHaveText([/Once more/, /A third time/]);
});

test('a stop that was not placed says so, until the exporter is back', async ({ page, exporter }) => {
  const agent = Conversation.main(exporter.home, 20).prompt('Go.').spawn('Read');
  const link = new URL(await exporter.start());
  await page.goto(`${link}${OVERVIEW}/agent/${agent.id}`);
  const stop = page.getByRole('button', { name: 'Stop “Read”' });
  await stop.waitFor();
  await exporter.stop();
  await stop.click();
  await expect(page.getByRole('alert')).toHaveText(/^The stop was not placed\. The exporter does not answer/);
  await exporter.start('--web.listen-address', link.host);
  await expect(page.getByRole('alert')).toHaveCount(0);
  await expect(stop).toBeEnabled();
});
