import assert from 'node:assert/strict';
import { test } from 'node:test';
import { money } from '../../../deploy/claude-plugin/hooks/common/format.ts';
import { addFinishedAgents } from './support/filler.ts';
import { Machine } from './support/machine.ts';
import { bash, costing, spawn, tool } from './support/script.ts';
import { gate, until } from './support/wait.ts';

interface Report {
  totals: { cost_usd: number; unattributed_cost_usd: number };
  agents: { description: string; cost_usd: number }[];
}

const dollars = (usd: number): string => money({ code: 'USD', symbol: '$', rate: 1 }, usd);

const rowOf = (screen: string, name: string): string =>
  screen.split('\n').findLast((row) => row.includes(name) && row.includes('builtin')) ??
  `no row of ${name}:\n${screen}`;

test("the pane's and the band's costs equal report's, at 80 columns", async (t) => {
  const machine = await Machine.start(t, {
    script: {
      main: [{ tools: [spawn('planner', 'Plan the work'), spawn('reader', 'Read \x1b[2Jthe shop')] }],
      planner: [
        { tools: [spawn('helper', 'Help out'), tool('SendMessage', { to: 'nobody', summary: 'Hi', message: 'Hi' })] },
      ],
      reader: [{ tools: [bash('ls')], usage: costing(1.25) }],
    },
  });
  const terminal = await machine.terminal({ columns: 80, rows: 40 });
  await terminal.submit('Look around.');
  await until('three agents', () => machine.model.agents().length === 3);
  await machine.untilIdle();
  const report: Report = JSON.parse((await machine.exporter('report', '--json')).stdout);
  const billed = machine.model.ledger.map(({ usage }) => usage);
  const prices = {
    input_tokens: 5,
    output_tokens: 25,
    cache_read_input_tokens: 0.5,
    cache_creation_input_tokens: 6.25,
  };
  const kinds = Object.keys(prices) as (keyof typeof prices)[];
  const bill = billed.flatMap((usage) => kinds.map((kind) => usage[kind] * prices[kind])).reduce((a, b) => a + b) / 1e6;
  assert.equal(report.totals.cost_usd.toFixed(6), bill.toFixed(6));

  await terminal.shows(`session ${dollars(bill)}`);
  await terminal.submit('/agent-tree');
  const screen = await terminal.shows('Agents (3)');
  assert.equal(report.agents.length, 3);
  for (const { description, cost_usd } of report.agents) {
    assert.ok(rowOf(screen, description.slice(0, 4)).includes(dollars(cost_usd)), screen);
  }
  assert.match(rowOf(screen, 'Help out'), /└ ✓/);
  assert.match(rowOf(screen, 'Plan the work'), /1 lost/);
  await terminal.press('1');
  await terminal.shows(`${dollars(bill)} at list price`);
  // The list grows when the child has sent what is installed.
  await until('the unused agents at the end of the list', async () => {
    await terminal.press('End');
    return /Not used.*Explore/.test(await terminal.screen());
  });
});

test('keys and clicks lead to a diff, a failed command, the changes and the context while Claude works', async (t) => {
  const working = gate();
  const machine = await Machine.start(t, {
    config: 'currency = { code = "EUR", rate = 2 }',
    script: {
      main: [{ tools: [spawn('writer', 'Write prices')] }, { text: 'Waiting', until: working.opened }],
      writer: (index) =>
        [
          { tools: [tool('Write', { file_path: `${machine.project}/src/prices.txt`, content: 'tea 3\n' })] },
          {
            tools: [tool('Edit', { file_path: `${machine.project}/src/prices.txt`, old_string: '3', new_string: '4' })],
          },
          { tools: [bash('exit 7')] },
        ].map((reply) => ({ ...reply, usage: costing(0.1) }))[index] ?? { text: 'Tea is dearer.', usage: costing(0.1) },
    },
  });
  const terminal = await machine.terminal();
  await terminal.submit('Raise the prices.');
  await until('the main conversation to work', () => machine.model.responsesOf('main')[1]);
  await terminal.submit('/agent-tree');
  await terminal.shows(/❯ ✓ Write prices.*€0\.8000/);
  await terminal.press('Enter');
  await terminal.shows('Tea is dearer.');
  await terminal.click('Round 1');
  await terminal.shows('Write prices › Round 1');
  await terminal.shows(/- tea 3[\s\S]*\+ tea 4/);
  await terminal.shows(/Bash exit 7 +exit 7/);
  await terminal.press('Left');
  await terminal.shows('Rounds');
  await terminal.press('3');
  await terminal.shows(/src\/[\s\S]*prices\.txt new +Write prices +\+2 -1/);
  await terminal.click('Context');
  await terminal.shows(/System prompt +█[\s\S]*Output +█.*€0\.8\d+/);
  await terminal.press('2');
  await terminal.shows('Agents (1)');
  await terminal.press('v');
  await terminal.shows(/Write prices +[▆─]+/);
  working.open();
});

test('"Stop now" in the pane ends the selected agent alone', async (t) => {
  const slow = [{ tools: [bash('ls')] }, { seconds: 600 }];
  const script = {
    main: [{ tools: [spawn('first')] }, { tools: [spawn('second')], seconds: 0.3 }],
    first: slow,
    second: slow,
  };
  const machine = await Machine.start(t, { script });
  const terminal = await machine.terminal();
  await terminal.submit('Go.');
  await terminal.shows('2 agents running');
  await terminal.submit('/agent-tree');
  await terminal.shows('❯ ● Work as first');
  await terminal.press('Down');
  await terminal.shows('❯ ● Work as second');
  await terminal.press('x');
  await terminal.shows('Stop "Work as second"');
  await terminal.press('y');
  await terminal.shows(/■ Work as second.*stopped/);
  const states = ['first', 'second'].map((role) => machine.model.responsesOf(role).at(-1)?.state);
  assert.deepEqual(states, ['streaming', 'cut']);
});

test('1,000 agents can be paged through and filtered at 80 columns', async (t) => {
  const machine = await Machine.start(t, { script: { main: [{ tools: [spawn('slow')] }], slow: [{ seconds: 600 }] } });
  const terminal = await machine.terminal({ columns: 80, rows: 40 });
  await terminal.submit('Go.');
  await terminal.shows('1 agent running');
  addFinishedAgents(machine, 999);
  await terminal.submit('/agent-tree');
  await terminal.shows(/Agents \(1000\) +1-\d+ of 1000/);
  await terminal.press('End');
  await terminal.shows(/-1000 of 1000[\s\S]*✓ Read file 998 +Explore +builtin completed +\$0\.0200/);
  await terminal.press('r');
  await terminal.shows(/Agents \(1 of 1000 running\).*\n.*● Work as slow/);
});

test('at 80 by 24 the pane opens on the running agent, and no key of its own falls into the prompt', async (t) => {
  const script = { main: [{ text: 'Ready.' }, { tools: [spawn('slow')] }], slow: [{ seconds: 600 }] };
  const machine = await Machine.start(t, { script });
  const terminal = await machine.terminal({ columns: 80, rows: 24 });
  await terminal.submit('Get ready.');
  await terminal.shows('Ready.');
  await terminal.submit('Go.');
  await terminal.shows('1 agent running');
  addFinishedAgents(machine, 30);
  await terminal.submit('/agent-tree');
  await terminal.shows(/Agents \(31\).*\n.*❯ ● Work as slow/);
  await terminal.press('Down');
  await terminal.shows('❯ ✓');
  // A key that fell into the prompt would take the keyboard along, and the tab's key after it would do nothing.
  for (const key of 'xbuyndvrfa') {
    await terminal.press(key);
    await terminal.pressUntil('1', 'at list price');
    await terminal.pressUntil('3', 'No file was changed');
  }
});

test('with no config, an agent that repeats itself shows in the band, and gives one toast', async (t) => {
  const more = gate();
  const looper = (index: number) => ({
    tools: [bash('true')],
    until: index === 12 ? more.opened : undefined,
    seconds: index === 15 ? 600 : 0,
  });
  const machine = await Machine.start(t, { script: { main: [{ tools: [spawn('looper')] }], looper } });
  const terminal = await machine.terminal();
  await terminal.submit('Go.');
  await terminal.shows(/^\s*⚠ .*Work as looper.*12/m, 120);
  more.open();
  const screen = await terminal.shows(/^\s*⚠ .*Work as looper.*15/m);
  assert.equal(screen.match(/agent-tree.*Runaway sign/g)?.length, 1, screen);
});

test('"allow more" in the pane lets a halted session go on, up to its new limit', async (t) => {
  const machine = await Machine.start(t, {
    config: '[budgets]\nsession_usd = { halt = 1 }',
    // A response takes longer than Claude Code needs to write the one before it.
    script: { main: () => ({ tools: [bash('true')], usage: costing(1.3), seconds: 0.5 }) },
  });
  const terminal = await machine.terminal({ columns: 80, rows: 24 });
  await terminal.submit('Go.');
  await terminal.shows(/■ Halted.*Allow \$5 more/);
  await machine.untilIdle();
  assert.equal(machine.model.ledger.length, 1);
  await terminal.submit('/agent-tree');
  await terminal.shows('a: Allow $5 more');
  await terminal.pressUntil('a', 'y: Allow $5 more in this session');
  await terminal.pressUntil('y', /^(?![\s\S]*(■ Halted|y: Allow))/);
  await terminal.click('✕');
  await until('the pane to close', async () => !(await terminal.screen()).includes('1: Overview'));
  await terminal.submit('Go on.');
  await until('the session to go on', () => machine.model.ledger.length > 2);
  await terminal.shows('■ Halted');
  await machine.untilIdle();
  // The fifth response passes $6.30. Claude Code can write it a moment after it has called the hook.
  assert.ok([5, 6].includes(machine.model.ledger.length), `${machine.model.ledger.length} responses`);
});

test('the band follows /clear, and can be turned off', async (t) => {
  const machine = await Machine.start(t, {
    script: { main: [0.5, 0.25].map((usd) => ({ text: 'Yes.', usage: costing(usd) })) },
  });
  const terminal = await machine.terminal();
  await terminal.submit('One.');
  await terminal.shows('session $0.5000');
  await terminal.submit('/clear');
  await terminal.shows('session $0.00');
  await terminal.submit('Two.');
  await terminal.shows('session $0.2500');
  await terminal.submit('/agent-tree band');
  await until('the band to go', async () => !(await terminal.screen()).includes('session $'));
});
