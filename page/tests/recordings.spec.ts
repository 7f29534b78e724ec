// Every view of every recording, whole and as it looks once it was copied without its agents' files.

import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { money } from '@common/format';
import type { Agent, Family, SessionList } from '@common/types';
import { expect, type Page } from '@playwright/test';
import { partsOf, test } from './exporter';

const RECORDINGS = '../tests/data/recordings';
const DOLLARS = { code: 'USD', symbol: '$', rate: 1 };
const AGENTS_FILE = /[/\\](subagents|agent-[^/\\]*\.jsonl)$/;
/** What no view may show: a slip of the page, or what Claude Code wraps a text in. */
const RAW = /NaN|undefined|Invalid Date|Text is missing|<(teammate-message|task-notification|persisted)|\{"type"/;
/** The storm has sixty that are all alike. */
const MOST_AGENTS = 8;

/** Shows a view without the fixture's delay, and gives its text once all of it has come. */
async function visit(page: Page, address: string, title: string | RegExp): Promise<string> {
  await page.evaluate((hash) => {
    history.replaceState(null, '', hash);
    dispatchEvent(new Event('hashchange'));
  }, address);
  const { panel, arrivedAt } = partsOf(page);
  await arrivedAt(title);
  await expect(panel.locator('.muted').getByText(/^(Reading)?…$/)).toHaveCount(0);
  expect((await page.getByRole('main').innerText()).match(RAW)?.[0], address).toBeUndefined();
  return panel.innerText();
}

async function checkAgent(page: Page, address: string, agent: Agent, messages: number): Promise<void> {
  const text = await visit(page, address, agent.description ?? agent.name ?? agent.type);
  if (messages > 0) expect(text, address).toMatch(new RegExp(`Talked with\\s+${messages} message`));
  if (agent.absent) expect(text, address).not.toMatch(/\$0\.00(?![\d+])|\b0ms/);
  for (const round of agent.rounds) {
    const told = await visit(page, `${address}/round/${round.number}`, `Round ${round.number}`);
    if (agent.absent) expect(told, address).toMatch(/Cost\s+not known/);
    else expect(told, address).toContain(money(DOLLARS, round.cost_usd, round.incomplete));
  }
}

test.describe.configure({ mode: 'parallel' });

for (const folder of readdirSync(RECORDINGS, { withFileTypes: true }).filter((entry) => entry.isDirectory())) {
  for (const isWhole of [true, false]) {
    test(`the recording ${folder.name}, ${isWhole ? 'whole' : "without its agents' files"}`, async ({
      page,
      exporter,
    }) => {
      const filter = (path: string) => isWhole || !AGENTS_FILE.test(path);
      cpSync(join(RECORDINGS, folder.name, 'claude'), join(exporter.home, '.claude'), { recursive: true, filter });
      const link = await exporter.start();
      const headers = { authorization: `Bearer ${new URL(link).searchParams.get('token')}` };
      const get = async (path: string) => (await fetch(new URL(`/api/v1/sessions${path}`, link), { headers })).json();
      const { sessions }: SessionList = await get('');
      await page.goto(link);
      await expect(partsOf(page).list).toHaveCount(sessions.length);
      expect(sessions.length).toBeGreaterThan(0);

      for (const { id, project, cost_usd, unattributed_cost_usd, incomplete } of sessions) {
        const [family, address]: [Family, string] = [await get(`/${id}`), `#/session/${id}`];
        await visit(page, address, project);
        await expect(partsOf(page).total('Cost')).toHaveText(
          money(DOLLARS, cost_usd + unattributed_cost_usd, incomplete),
        );
        const tabs = { turns: 'Turns', why: 'Cost', changes: 'Changes', commands: 'Commands', messages: 'Messages' };
        for (const [tab, title] of Object.entries(tabs)) await visit(page, `${address}/${tab}`, title);
        for (const turn of family.turns.filter(({ session }) => session === id)) {
          await visit(page, `${address}/turn/${turn.id}`, `Turn ${turn.number}`);
        }
        for (const agent of family.agents.filter(({ session }) => session === id).slice(0, MOST_AGENTS)) {
          const messages = family.messages.filter(({ from, to }) => from === agent.id || to === agent.id);
          await checkAgent(page, `${address}/agent/${encodeURIComponent(agent.id)}`, agent, messages.length);
        }
      }
    });
  }
}
