// Runs the real binary in a home folder of its own, and fails any test whose page throws or reaches elsewhere.

import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test as base, expect, type Page } from '@playwright/test';

function binary(): string {
  if (!process.env.EXPORTER_BIN) throw new Error('set EXPORTER_BIN to a built claude-agent-exporter');
  return process.env.EXPORTER_BIN;
}

export class Exporter {
  readonly home = mkdtempSync(join(tmpdir(), 'page-test-'));
  private child?: ChildProcess;
  log = '';

  /** Returns the link that it prints, once it has read the folder. */
  async start(...args: string[]): Promise<string> {
    const address = args.includes('--web.listen-address') ? [] : ['--web.listen-address', '127.0.0.1:0'];
    this.log = '';
    this.child = spawn(binary(), [...args, ...address], { env: { HOME: this.home } });
    for (const stream of [this.child.stdout, this.child.stderr]) stream?.on('data', (text) => (this.log += text));
    await expect.poll(() => this.log).toContain('token=');
    const link = this.log.match(/http\S+token=\w+/)?.[0] ?? '';
    await expect.poll(async () => (await fetch(new URL('/-/ready', link))).status, { timeout: 60_000 }).toBe(200);
    return link;
  }

  /** Runs another command to its end, and returns what it printed. */
  run(args: string[], env: Record<string, string> = {}): string {
    return execFileSync(binary(), args, { env: { HOME: this.home, ...env }, encoding: 'utf8', stdio: 'pipe' });
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.signal('SIGCONT');
    if (this.child?.kill(signal)) await once(this.child, 'exit');
  }
}

/** Keeps the old view up for longer after a click, so that a test which does not wait for the new one fails. */
function delayNavigation(): void {
  addEventListener('hashchange', (event) => {
    if (!event.isTrusted) return;
    event.stopImmediatePropagation();
    setTimeout(() => dispatchEvent(new Event('hashchange')), 200);
  });
}

export const test = base.extend<{ exporter: Exporter }>({
  exporter: async ({ page, browserName }, use) => {
    // Firefox keeps the real timing.
    if (browserName === 'chromium') await page.addInitScript(delayNavigation);
    const exporter = new Exporter();
    const faults: string[] = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on('request', (sent) => new URL(sent.url()).hostname !== '127.0.0.1' && faults.push(sent.url()));
    await use(exporter);
    await exporter.stop();
    rmSync(exporter.home, { recursive: true });
    expect(faults).toEqual([]);
  },
});

export function partsOf(page: Page) {
  const panel = page.getByRole('article');
  const graph = page.getByRole('region', { name: 'Who called whom' });
  const crumbs = page.getByRole('navigation', { name: 'Breadcrumb' }).getByRole('link');
  const named = (name: string) => `dt:text-is("${name}") + dd`;
  return {
    panel,
    pulse: page.getByRole('banner').getByRole('status'),
    orders: page.getByRole('region', { name: 'Stop orders' }),
    list: page.getByRole('region', { name: 'Sessions' }).getByRole('listitem'),
    graph,
    timeline: page.getByRole('region', { name: 'Timeline' }),
    crumbs,
    /** Waits for the view whose breadcrumb ends so. */
    arrivedAt: (view: string | RegExp) => expect(crumbs.last()).toHaveText(view),
    node: (title: string) => graph.locator('.face').filter({ has: page.getByText(title, { exact: true }) }),
    section: (name: string) => panel.getByRole('region', { name, exact: true }),
    stat: (name: string) => panel.locator(named(name)).first(),
    total: (name: string) => page.getByRole('region', { name: 'Totals' }).locator(named(name)),
  };
}
