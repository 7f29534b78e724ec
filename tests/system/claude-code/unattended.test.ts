// Budgets and CI jobs, with a main conversation that never ends by itself.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type TestContext, test } from 'node:test';
import { EXPORTER, Machine, REPOSITORY } from './support/machine.ts';
import { bash, costing, type Reply, spawn } from './support/script.ts';
import { until } from './support/wait.ts';
import { webhook } from './support/webhook.ts';

const HALT = '[budgets]\nsession_usd = { halt = 2 }\n';
/** The 21st response is the first past $2. */
const AT_THE_LIMIT = 20;

const looping = (index: number): Reply => ({
  text: 'Again.',
  tools: [bash(`echo ${index}`)],
  seconds: 0.3,
  usage: costing(0.1),
});
const script = { main: looping };

function assertHaltedInTime(t: TestContext, machine: Machine): void {
  const responses = machine.model.responsesOf('main').length;
  t.diagnostic(`ended after ${responses} responses, at $${(responses / 10).toFixed(2)}`);
  assert.ok(responses > AT_THE_LIMIT && responses <= AT_THE_LIMIT + 2, `${responses} responses`);
}

test('halt ends a loop in the terminal without serve, and the session goes on once more is allowed', async (t) => {
  let isAllowed = false;
  const main = (index: number): Reply => (isAllowed && index % 2 ? { text: 'Back at work.' } : looping(index));
  const machine = await Machine.start(t, { script: { main }, config: HALT });
  const terminal = await machine.terminal({ columns: 250 });
  await terminal.submit('Loop.');
  const screen = await terminal.shows(/past the budget session_usd of \$2\.00\. To allow \$5 more/, 120);
  assertHaltedInTime(t, machine);

  const halted = machine.model.ledger.length;
  await terminal.submit('And now?');
  await terminal.shows('This session is halted');
  await until('the second halt', async () => (await terminal.screen()).split('Halted by').length > 2);
  assert.equal(machine.model.ledger.length, halted + 1);

  await machine.exporter(...(/stop --allow 5 --session \S+/.exec(screen)?.[0].split(' ') ?? []));
  isAllowed = true;
  await terminal.submit('Go on.');
  await terminal.shows('Back at work.');
});

test('halt ends a loop under -p while serve holds the budget', async (t) => {
  const machine = await Machine.start(t, { script, config: HALT });
  const serve = await machine.serve();
  await machine.print('Loop.').ended;
  assertHaltedInTime(t, machine);
  assert.match(serve.output.stderr, /\(no agent is running\), ending the main conversation's turn/);
});

test('halt ends a loop under -p without serve, says why, and the webhook hears of it', async (t) => {
  const hook = await webhook(t);
  await hook.start();
  const machine = await Machine.start(t, { script, config: HALT + hook.config });
  const { stderr } = await machine.print('Loop.').ended;
  assertHaltedInTime(t, machine);
  assert.doesNotMatch(stderr, /no transcript/);
  assert.match(stderr, /Halted by .* past the budget session_usd of \$2\.00\. To allow \$5 more: /);
  assert.equal((await until('the webhook', () => hook.arrivals[0])).message.events[0]?.rule, 'session_usd');
});

test('a model that is not in the price list is halted near its budget, at a price that is said', async (t) => {
  const environment = { ANTHROPIC_MODEL: 'claude-opus-9-1' };
  const machine = await Machine.start(t, { script, config: HALT, environment });
  const { stderr } = await machine.print('Loop.').ended;
  assertHaltedInTime(t, machine);
  assert.match(stderr, /claude-opus-9-1 has no price, so budgets count it at a stand-in price/);
  assert.match((await machine.exporter('report')).stderr, /claude-opus-9-1 has no price/);
});

test('a warning reaches a pipe while claude -p is still at work', async (t) => {
  const machine = await Machine.start(t, { script, config: '[budgets]\nsession_usd = { warn = 0.15, halt = 1 }\n' });
  // Node gives a child sockets in place of pipes.
  const job = machine.launch('sh', ['-c', 'claude "$@" 2>&1 | cat', 'sh', '-p', 'Loop.', ...machine.flags]);
  await until('the warning', () => /this budget only warns/.test(job.output.stdout));
  assert.ok(machine.model.responsesOf('main').length < 8);
  assert.equal((await job.ended).stdout.split('this budget only warns').length, 2);
});

test('a suspended serve holds up no halt', async (t) => {
  const machine = await Machine.start(t, { script, config: HALT });
  const [serve, job] = [await machine.serve(), machine.print('Loop.')];
  await until('the third response', () => machine.model.ledger[2]);
  serve.child.kill('SIGSTOP');
  await job.ended;
  assertHaltedInTime(t, machine);
});

test('a budget says that it cannot hold where Claude Code writes no transcript', async (t) => {
  const machine = await Machine.start(t, { script: { main: [looping(0)] }, config: HALT });
  const { stderr } = await machine.print('Go.', '--no-session-persistence').ended;
  assert.match(stderr, /in no transcript that can be read/);
});

test('the terminal and the log say that a stop leaves the main conversation going', async (t) => {
  const main = Array.from({ length: 6 }, (_, index) => looping(index));
  const machine = await Machine.start(t, { script: { main }, config: '[budgets]\nsession_usd = { stop = 0.2 }' });
  const serve = await machine.serve();
  const terminal = await machine.terminal({ columns: 250 });
  await terminal.submit('Loop.');
  await terminal.shows('Budget: session');
  await until('the log', () => /the main conversation has spent \$0\.[23]\d+ since session/.test(serve.output.stderr));
  assert.match(serve.output.stderr, /the main conversation goes on, since only `halt` ends it/);
});

test('an agent that ignores every denial is cut off without serve', async (t) => {
  const main = [{ tools: [spawn('looper', 'Loop', { run_in_background: false })] }];
  const config = '[budgets]\nround_usd = { stop = 1 }';
  const machine = await Machine.start(t, { script: { main, looper: looping }, config });
  await machine.print('Loop.').ended;
  const responses = machine.model.responsesOf('looper').length;
  t.diagnostic(`ended at $${(responses / 10).toFixed(2)}`);
  assert.ok(responses > 10 && responses <= 14, `${responses} responses`);
});

test("a day's budget adds up the sessions, and halts each new one", async (t) => {
  const main = (index: number): Reply => (index === 2 ? { text: 'Done.', usage: costing(0.1) } : looping(index));
  const machine = await Machine.start(t, { script: { main }, config: '[budgets]\nday_usd = { halt = 0.5 }' });
  const serve = await machine.serve();
  const responses = [];
  for (const prompt of ['Finish.', 'Loop.', 'Loop.']) {
    const before = machine.model.ledger.length;
    await machine.print(prompt).ended;
    responses.push(machine.model.ledger.length - before);
  }
  // The last two may each get one more.
  assert.match(responses.join(), /^3,[34],[12]$/);
  const figures = (pattern: RegExp) => [...serve.output.stderr.matchAll(pattern)].map(([, figure]) => figure);
  const atTrips = figures(/warning: the day's spend reached (\S+)/g);
  // The first session has ended, and trips too once its turn closes.
  assert.ok(atTrips.length >= 2, serve.output.stderr);
  for (const figure of figures(/since the day's spend reached (\S+)/g)) assert.ok(atTrips.includes(figure), figure);
});

test('run halts a loop with no plugin installed, and Jaeger shows the turn below the job', async (t) => {
  const machine = await Machine.start(t, { script, config: HALT, plugin: false });
  machine.launch(
    join(execFileSync(join(REPOSITORY, 'tests/system/servers/build'), ['jaeger']).toString().trim(), 'jaeger'),
    [],
  );
  const [trace, job, endpoint] = ['ab'.repeat(16), 'cd'.repeat(8), 'http://localhost:4318'];
  const times = { startTimeUnixNano: `${Date.now()}000000`, endTimeUnixNano: `${Date.now() + 60_000}000000` };
  const resourceSpans = [{ scopeSpans: [{ spans: [{ traceId: trace, spanId: job, name: 'job', ...times }] }] }];
  const post = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ resourceSpans }),
  };
  await until('Jaeger', async () => (await fetch(`${endpoint}/v1/traces`, post)).ok);

  const words = ['run', '--otlp-endpoint', endpoint, '--', 'sh', '-c', 'claude -p Loop.; exit 5'];
  const { code, stderr } = await machine.launch(EXPORTER, words, { TRACEPARENT: `00-${trace}-${job}-01` }).ended;
  assertHaltedInTime(t, machine);
  assert.equal(code, 3, stderr);
  assert.doesNotMatch(stderr, /none of this command's hooks/);

  type Span = { spanID: string; operationName: string; references: { spanID: string }[] };
  const spans = await until('the trace', async () => {
    const found = (await (await fetch(`http://localhost:16686/api/traces/${trace}`)).json()) as {
      data: { spans: Span[] }[];
    };
    return found.data[0]?.spans.length !== 1 && found.data[0]?.spans;
  });
  const below = (id?: string) => (spans || []).filter((span) => span.references[0]?.spanID === id);
  assert.deepEqual(
    below(undefined).map((span) => span.operationName),
    ['job'],
  );
  assert.equal(below(job).length, 1);
  const calls = below(below(job)[0]?.spanID).filter((span) => span.operationName.startsWith('chat'));
  assert.equal(calls.length, machine.model.ledger.length);
});

test('run interrupts a halted Claude Code in which no hook runs', async (t) => {
  const config = '[budgets]\nsession_usd = { halt = 0.2 }';
  const machine = await Machine.start(t, { script, config, plugin: false, settings: { disableAllHooks: true } });
  const { code, stderr } = await machine.launch(EXPORTER, ['run', '--', 'claude', '-p', 'Loop.']).ended;
  assert.equal(code, 3, stderr);
  assert.match(stderr, /its Claude Code is interrupted/);
  assert.ok(machine.model.ledger.length <= 4, `${machine.model.ledger.length} responses`);
});

test('run passes SIGTERM on to Claude Code, and still says what it cost', async (t) => {
  const machine = await Machine.start(t, { script });
  const run = machine.launch(EXPORTER, ['run', '--', 'claude', '-p', 'Loop.', ...machine.flags]);
  await until('the third response', () => machine.model.ledger[2]);
  run.child.kill('SIGTERM');
  const { code, stderr } = await run.ended;
  assert.equal(code, 143, stderr);
  assert.match(stderr, /^1 turn in 1 session cost \$0\.[23]/m);
});

test("the manual's GitHub job halts a loop, writes its summary and fails", async (t) => {
  const machine = await Machine.start(t, { script, plugin: false });
  const steps = readFileSync(join(REPOSITORY, 'docs/guides/ci.md'), 'utf8').matchAll(
    /^ {8}run: (?:\|\n((?: {10}.*\n)+)|(.+))/gm,
  );
  const [, ...afterInstall] = [...steps].map(([, block, line]) => block?.replace(/^ {10}/gm, '') ?? line ?? '');
  const [variables, summary] = [join(machine.home, 'variables'), join(machine.home, 'summary')];
  machine.write(variables, '');
  const runner = {
    RUNNER_TEMP: join(machine.home, 'tmp'),
    GITHUB_ENV: variables,
    GITHUB_STEP_SUMMARY: summary,
    // As a secret and a variable that the repository lacks.
    CLAUDE_AGENT_EXPORTER_NOTIFY_WEBHOOK: '',
    CLAUDE_AGENT_EXPORTER_OTLP_ENDPOINT: '',
  };
  const codes = [];
  for (const step of afterInstall) {
    codes.push((await machine.launch('bash', ['-ec', `set -a; . "$GITHUB_ENV"; ${step}`], runner).ended).code);
  }
  assertHaltedInTime(t, machine);
  assert.deepEqual(codes, [0, 3, 3]);
  assert.match(readFileSync(summary, 'utf8'), /^\|.* \\?\$2\.[12]0 /m);
});
