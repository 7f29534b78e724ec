import { expect, type Page } from '@playwright/test';
import axe from 'axe-core';
import { partsOf, test } from './exporter';
import { everyView } from './tour';

async function faultsIn(page: Page, view: string): Promise<string[]> {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => (globalThis as unknown as { axe: typeof axe }).axe.run());
  const overflows = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  const faults = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 160)}`));
  return [...faults, ...(overflows ? ['it is wider than the window'] : [])].map((fault) => `${view}: ${fault}`);
}

for (const [theme, width] of Object.entries({ light: 1440, dark: 390 })) {
  test(`axe finds no fault in any view, ${theme} and ${width} pixels wide`, async ({ page, exporter }) => {
    const link = await exporter.start('demo');
    await page.setViewportSize({ width, height: 900 });
    await page.goto(new URL(link).origin);
    await page.evaluate((chosen) => localStorage.setItem('theme', chosen), theme);
    await page.reload();
    await page.getByLabel('paste the link').waitFor();
    const faults = await faultsIn(page, 'locked');
    for await (const view of everyView(page, link, 'Trace the payment path'))
      faults.push(...(await faultsIn(page, view)));

    await page.getByRole('navigation', { name: 'Views' }).getByRole('link').last().click();
    await partsOf(page).section('Scan').waitFor();
    faults.push(...(await faultsIn(page, 'workflow')));
    await partsOf(page).node('Fix the flaky test').press('Enter');
    await page.getByRole('button', { name: 'Stop “Fix the flaky test”' }).click();
    await partsOf(page).orders.waitFor();
    faults.push(...(await faultsIn(page, 'stopping')));
    expect(faults).toEqual([]);
  });
}
