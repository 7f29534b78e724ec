// A visit to every view of a session, for the checks that hold for all of them.

import { expect, type Page } from '@playwright/test';
import { partsOf } from './exporter';

/** The session must have changed a file, and `agent` must have called a tool in its first round. */
export async function* everyView(page: Page, link: string, agent: string): AsyncGenerator<string> {
  const { list, panel, section, timeline } = partsOf(page);
  const tab = (name: string) => page.getByRole('navigation', { name: 'Views' }).getByText(name).click();
  const chart = page.getByRole('slider');
  const ready = async (view: string, sign = chart) => {
    await expect(sign.first()).toBeVisible();
    await expect(page.getByText(/^(Reading)?…$/)).toHaveCount(0);
    return view;
  };

  await page.goto(link);
  yield ready('sessions', list);
  await tab('Where the money goes');
  yield ready('spending');
  await tab('Sessions');
  await list.first().click();
  yield ready('overview');
  await tab('Cost');
  yield ready('cost', section('By kind of token'));
  await tab('Changes');
  await panel.locator('summary.file').first().click();
  yield ready('changes', panel.locator('.diff'));
  await tab('Turns');
  yield ready('turns', panel.locator('.tall .row'));
  await panel.locator('.row').last().click();
  yield ready('turn');
  await tab('Overview');
  await timeline.getByText(agent, { exact: true }).click();
  yield ready('agent');
  await section('Rounds').getByRole('link').first().click();
  await section('Calls').locator('summary').first().click();
  yield ready('round', panel.locator('.outcome'));
}
