// Budgets, notifications and CI jobs, with a main conversation that never ends by itself.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { type TestContext, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { EXPORTER, freeAddress, Machine, REPOSITORY } from './support/machine.ts';
import { bash, costing, type Reply } from './support/script.ts';
import { until } from './support/wait.ts';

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

interface Arrival {
  time: number;
  message: { id: string; events: { rule: string }[] };
}

/** A webhook that is down until `start`. While `hangs`, it takes a message and never answers. */
async function webhook(t: TestContext) {
  const [address, arrivals] = [new URL(`http://${await freeAddress()}/hook`), [] as Arrival[]];
  const server = createServer(async (request, response) => {
    arrivals.push({ message: (await json(request)) as Arrival['message'], time: Date.now() });
    if (!hook.hangs) response.end();
  });
  t.after(() => server.close().closeAllConnections());
  const start = () => once(server.listen(Number(address.port), address.hostname), 'listening');
  const hook = { config: `[notify]\nwebhook = "${address}"\n`, arrivals, hangs: false, start };
  return hook;
}

/** The same tool call twelve times, of which the tenth is a runaway sign. */
const repeating = { main: Array.from({ length: 12 }, () => ({ ...looping(0), usage: costing(0.01) })) };

test('halt ends a loop in the terminal without serve, and the session goes on once it is lifted', async (t) => {
  let isLifted = false;
  const main = (index: number): Reply => (isLifted && index % 2 ? { text: 'Back at work.' } : looping(index));
  const machine = await Machine.start(t, { script: { main }, config: HALT });
  const terminal = await machine.terminal({ columns: 250 });
  await terminal.submit('Loop.');
  const screen = await terminal.shows(/past the budget session_usd of \$2\.00\. To go on/, 120);
  assertHaltedInTime(t, machine);

  const halted = machine.model.ledger.length;
  await terminal.submit('And now?');
  await terminal.shows('This session is halted');
  await until('the second halt', async () => (await terminal.screen()).split('Halted by').length > 2);
  assert.equal(machine.model.ledger.length, halted + 1);

  await machine.exporter(...(/stop --lift --session \S+/.exec(screen)?.[0].split(' ') ?? []));
  isLifted = true;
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

test('halt ends a loop under -p without serve, and the webhook hears of it', async (t) => {
  const hook = await webhook(t);
  await hook.start();
  const machine = await Machine.start(t, { script, config: HALT + hook.config });
  await machine.print('Loop.').ended;
  assertHaltedInTime(t, machine);
  assert.equal((await until('the webhook', () => hook.arrivals[0])).message.events[0]?.rule, 'session_usd');
});

test('the log counts what the main conversation spends past a stop', async (t) => {
  const main = Array.from({ length: 6 }, (_, index) => looping(index));
  const machine = await Machine.start(t, { script: { main }, config: '[budgets]\nsession_usd = { stop = 0.2 }' });
  const serve = await machine.serve();
  await machine.print('Loop.').ended;
  assert.match(serve.output.stderr, /the main conversation goes on, since only `halt` ends it/);
  assert.match(serve.output.stderr, /the main conversation has spent \$0\.[23]000 since session/);
});

test('run halts a loop with no plugin installed, and Jaeger shows the turn below the job', async (t) => {
  const machine = await Machine.start(t, { script, config: HALT, plugin: false });
  machine.launch(
    join(execFileSync(join(REPOSITORY, 'tests/servers/build'), ['jaeger']).toString().trim(), 'jaeger'),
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
  assert.equal(code, 5, stderr);
  assert.doesNotMatch(stderr, /ran none of this command's hooks/);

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
  const { stderr } = await machine.launch(EXPORTER, ['run', '--', 'claude', '-p', 'Loop.']).ended;
  assert.match(stderr, /its Claude Code is interrupted/);
  assert.ok(machine.model.ledger.length <= 4, `${machine.model.ledger.length} responses`);
});

test('a runaway reaches the webhook within two seconds, once', async (t) => {
  const hook = await webhook(t);
  await hook.start();
  const machine = await Machine.start(t, { script: repeating, config: hook.config });
  await machine.serve();
  await machine.print('Loop.').ended;
  await sleep(2000);
  assert.deepEqual(
    hook.arrivals.flatMap(({ message }) => message.events.map(({ rule }) => rule)),
    ['repeated_tool_call'],
  );
  const delay = (hook.arrivals[0]?.time ?? Infinity) - (machine.model.ledger[9]?.ended ?? 0);
  t.diagnostic(`it arrived ${delay} ms after the tenth response`);
  assert.ok(delay < 2000, `${delay} ms`);
});

test('a runaway outlasts a webhook that is down and kill -9, and a repeat has the same id', async (t) => {
  const hook = await webhook(t);
  const machine = await Machine.start(t, { script: repeating, config: hook.config });
  let serve = await machine.serve();
  const restart = async () => {
    serve.child.kill('SIGKILL');
    await serve.ended;
    assert.doesNotMatch(serve.output.stderr, /\/hook/);
    hook.hangs = hook.arrivals.length === 0;
    if (hook.hangs) await hook.start();
    serve = await machine.serve();
  };
  await machine.print('Loop.').ended;
  await until('the failure', () => serve.output.stderr.includes('cannot notify the webhook'));
  await restart();
  await until('the message', () => hook.arrivals[0]);
  await restart();
  await until('its repeat', () => hook.arrivals[1]);
  await sleep(1000);
  await restart();
  await sleep(2000);
  assert.deepEqual(
    hook.arrivals.map(({ message }) => message),
    Array(2).fill(hook.arrivals[0]?.message),
  );
});
