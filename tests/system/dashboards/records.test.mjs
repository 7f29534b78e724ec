// A team's books, through a real Collector into a real VictoriaLogs. After all that befalls the laptops, every panel and
// `report --from` must equal the laptops' own reports, for each day.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { createGunzip } from 'node:zlib';
import { startCollector } from './support/collector.mjs';
import { Laptop, tokenOf, ZONE } from './support/laptop.mjs';
import { DAY } from './support/recordings.mjs';
import { assertClose, sum, tally } from './support/reports.mjs';
import { eventually, freeAddress, get, now, required, Sandbox } from './support/sandbox.mjs';
import { TeamView } from './support/team-view.mjs';
import { READER_TOKEN, startVictoriaLogs } from './support/victorialogs.mjs';

const TEAMS = {
  ann: 'shop',
  bob: 'shop',
  cat: 'pay "EU"',
  dan: 'pay "EU"',
  eve: 'shop',
  fay: 'ops',
  gus: 'ops',
  ci: 'ops',
};
const HOUR = 3600;

const localDay = (milliseconds) => new Date(milliseconds + ZONE.offset * 60_000).toISOString().slice(0, 10);
const midnight = (day) => Date.parse(day) / 1000 - ZONE.offset * 60;
/** The last one that lies at least a week back. */
const MONTH_START = midnight(`${localDay((now() - 7 * DAY) * 1000).slice(0, 7)}-01`);
const SPIKE_DAY = MONTH_START + 3 * DAY;
const RANGE = { from: (MONTH_START - 10 * DAY) * 1000, to: (now() + HOUR) * 1000, offset: ZONE.offset };

const dollars = (group) => group.cost_usd + group.unattributed_cost_usd;
const tallied = (groups, key) => tally(groups.map((group) => [group[key], dollars(group)]));
const isAgentFile = (file) => /agent-\w+\.jsonl$/.test(file);

/** Each returns the laptops whose reports are the truth. */
const MISHAPS = {
  async 'a laptop is reinstalled, and has lost some files'({ laptop }) {
    const ann = laptop('ann');
    const shop = ann.clone('https://ann:password@github.com/Acme/shop.git', 'shop');
    const rounds = ann.work('rounds', MONTH_START - 5 * DAY, shop);
    const forked = ann.work('resume', MONTH_START - 4 * DAY, shop);
    await ann.run('export');
    const original = forked.find((file) => basename(file).endsWith('-425f-49e7-a5a7-23c7457ad4f0.jsonl'));
    const lost = [original, original.replace('.jsonl', ''), rounds.find(isAgentFile)];
    renameSync(ann.state, `${ann.state}.before`);
    for (const file of lost) rmSync(file, { recursive: true });
    await ann.run('export');
    rmSync(ann.state, { recursive: true });
    renameSync(`${ann.state}.before`, ann.state);
    return [ann];
  },

  async "a laptop is offline over the month's end"({ laptop, gateway }) {
    const bob = laptop('bob', gateway.bob);
    const checkout = bob.clone('git@github.com:acme/shop', 'backend');
    // The second session runs through midnight.
    for (const start of [-DAY, -5, DAY]) bob.work('rounds', MONTH_START + start, checkout);
    gateway.bob.onRequest = 'hang up';
    const failure = await bob.run('export').catch((error) => error);
    assert.match(failure.stderr, /records could not be sent/);
    gateway.bob.onRequest = undefined;
    await bob.run('export');
    return [bob];
  },

  async 'two homes are copied from one image'({ laptop }) {
    const [cat, dan] = [laptop('cat'), laptop('dan')];
    await cat.run('doctor').catch(() => {});
    cpSync(cat.state, dan.state, { recursive: true });
    cat.work('workflow', MONTH_START + DAY, cat.clone('ssh://git@gitlab.com:22/pay/api.git', 'backend'));
    dan.work('team', MONTH_START + DAY);
    await Promise.all([cat.run('export'), dan.run('export')]);
    return [cat, dan];
  },

  async 'one session makes a day spike, with a new version of an agent'({ laptop }) {
    const eve = laptop('eve');
    const costly = (text) => text.replace(/"output_tokens":(\d+)/g, (_, tokens) => `"output_tokens":${tokens * 100}`);
    const definition = join(eve.claude, 'agents/slow-reader.md');
    eve.work('rounds', SPIKE_DAY - DAY);
    eve.saved(definition, readFileSync(definition), SPIKE_DAY - 2 * DAY);
    await eve.run('export');
    eve.work('rounds', SPIKE_DAY + 10 * HOUR, { edit: costly });
    eve.work('causes', SPIKE_DAY + 11 * HOUR);
    eve.saved(definition, `${readFileSync(definition)}Be thorough.`, SPIKE_DAY);
    await eve.run('export');
    return [eve];
  },

  async 'a file comes late, a price falls and a project is renamed'({ laptop }) {
    const fay = laptop('fay');
    const late = fay.work('rounds', MONTH_START - 2 * DAY).find(isAgentFile);
    renameSync(late, join(fay.home, 'late'));
    await fay.run('export');
    renameSync(join(fay.home, 'late'), late);
    await fay.run('export');
    fay.configure('[prices]\ndiscount_percent = 20\n[projects]\n"/home/dev" = "renamed"');
    await fay.run('export');
    return [fay];
  },

  async 'a laptop is killed in mid-send, and its prices change before it sends again'({ t, laptop, gateway }) {
    const gus = laptop('gus', gateway.gus);
    gus.work('rounds', MONTH_START + 2 * DAY);
    const taken = new Promise((resolve) => {
      gateway.gus.onRequest = resolve;
    });
    const { kill } = gus.start(t, 'export');
    await taken;
    await kill();
    gateway.gus.onRequest = undefined;
    gus.configure('[prices]\ndiscount_percent = 50');
    await gus.run('export');
    return [gus];
  },

  async 'a CI job is killed'({ t, laptop, logs }) {
    const runner = laptop('ci');
    const [input, started] = ['input', 'started'].map((name) => join(runner.home, name));
    // It stands in for Claude Code, whose hook tells `run` of the session.
    const script = 'touch "$2"; until [ -s "$1" ]; do sleep 0.1; done; "$0" hook --of-run <"$1"; sleep 600';
    const { kill } = runner.start(t, 'run', '--', 'sh', '-c', script, required('EXPORTER_BIN'), input, started);
    await eventually(() => statSync(started));
    const unended = (text) => (text.includes('"cost-state"') || text.includes('"end_turn"') ? '' : text);
    const transcript = runner.work('rounds', now(), { edit: unended }).find((file) => /[-\w]{36}\.jsonl$/.test(file));
    const session = { session_id: basename(transcript, '.jsonl'), transcript_path: transcript, cwd: runner.home };
    writeFileSync(input, JSON.stringify({ hook_event_name: 'UserPromptSubmit', ...session }));
    const spent = sum((await runner.groups('--by', 'day')).map(dollars));
    const variables = { user: 'ci' };
    await eventually(async () => assertClose(await new TeamView(logs, { ...RANGE, variables }).value('Spend'), spent));
    await kill();
    return [runner];
  },
};

const PANELS = {
  'By user': ['User', 'user'],
  'By team': ['Name', 'team'],
  'By repository': ['Name', 'repo'],
  'By project': ['Name', 'project'],
  'By model': ['Name', 'model'],
  'By agent type': ['Name', 'agent_type'],
  'By cause': ['Name', 'cause'],
  Sessions: ['Session', 'session'],
};
const KEYS = 'day,user,team,repo,project,model,agent-type,session';

describe('usage records', { concurrency: 2 }, () => {
  for (const [name, storageNodes] of Object.entries({ 'on a single server': 0, 'on a cluster': 2 })) {
    test(name, (t) => play(t, storageNodes));
  }
});

for (const [name, storageNodes] of Object.entries({ 'on a single server': 0, 'on a cluster': 2 })) {
  test(`the highest revision counts once, whichever others it names as replaced, ${name}`, (t) =>
    outrank(t, storageNodes));
}

for (const [kind, token, user] of [
  ['with a name', tokenOf('annika'), 'annika'],
  ['without a name', 'secret-of-nobody', '(unknown)'],
]) {
  test(`a token ${kind} decides the user of all three signals, and its secret goes no further`, (t) =>
    sendEverySignal(t, token, user));
}

test('records arrive over gRPC', async (t) => {
  const [sandbox, grpc] = [new Sandbox(t), await freeAddress()];
  const logs = await startVictoriaLogs(sandbox);
  const { certificate } = await startCollector(sandbox, [tokenOf('ann')], { logs: logs.otlp }, grpc);
  const laptop = new Laptop(sandbox, 'ann', 'shop', { url: `https://${grpc}`, certificate });
  laptop.work('rounds', MONTH_START);
  await laptop.run('export', '--otlp-protocol', 'grpc');
  await logs.flush();
  const shown = (await new TeamView(logs, RANGE).rows('By user')).map((row) => [row.User, row.Spend]);
  assertClose(tally(shown), { ann: sum((await laptop.groups('--by', 'day')).map(dollars)) });
});

async function outrank(t, storageNodes) {
  const sandbox = new Sandbox(t);
  const logs = await startVictoriaLogs(sandbox, { storageNodes });
  const round = (revision, replaces) => ({ kind: 'round', revision, replaces });
  const withdrawn = (revision, more) => ({ kind: 'withdrawn', revision, ...more });
  const remainder = (revision) => ({ kind: 'remainder', revision });
  const histories = [
    [round(1)],
    [round(1), round(2, 1), round(3, 2)],
    [round(1), round(3, 2)],
    [round(1), round(2, 1), round(2, 1)],
    [round(1), round(2, 1), round(3, 1)],
    [round(9), round(1), round(10, 1)],
    [round(1), withdrawn(2, { replaces: 1 })],
    [round(1), withdrawn(3, { replaces: 2 })],
    [remainder(1), withdrawn(2, { withdraws: 'remainder' })],
    [remainder(2), withdrawn(1, { withdraws: 'remainder' })],
    [withdrawn(1, { withdraws: 'remainder' })],
  ];
  let spent = 0;
  for (const [id, history] of histories.entries()) {
    const highest = Math.max(...history.map(({ revision }) => revision));
    const rows = history.map(({ kind, revision, replaces, withdraws }) => {
      const [cost, name] = revision === highest ? [2 ** id, 'right'] : [0.25, 'wrong'];
      const held = {
        team: name,
        'session.id': name,
        'gen_ai.request.model': name,
        'claude_agent.agent_type': name,
        'claude_agent.cost_usd': cost,
        [`claude_agent.cause_cost_usd.${name === 'right' ? 'output' : 'fees'}`]: cost,
      };
      return {
        _time: new Date(MONTH_START * 1000).toISOString(),
        event_name: 'claude_agent.usage',
        'claude_agent.kind': kind,
        'claude_agent.record_id': id,
        'claude_agent.revision': revision,
        'claude_agent.revision_id': 100 * id + revision,
        'claude_agent.replaces': replaces && 100 * id + replaces,
        'claude_agent.withdraws': withdraws,
        ...(kind !== 'withdrawn' && held),
      };
    });
    spent += rows.find((row) => row['claude_agent.revision'] === highest)['claude_agent.cost_usd'] ?? 0;
    for (const [index, row] of rows.entries()) await logs.insert([row], logs.nodes[index % 2]);
  }
  await logs.flush();

  const shown = async (title, variables) => {
    const rows = await new TeamView(logs, { ...RANGE, variables }).rows(title);
    return tally(rows.map((row) => [row.Name ?? 'all', row.Spend]));
  };
  for (const title of ['By team', 'By model']) {
    assertClose(await shown(title, {}), { right: spent }, title);
    assertClose(await shown(title, { team: 'right' }), { right: spent }, title);
    assert.deepEqual(await shown(title, { team: 'wrong' }), {}, title);
  }
  assertClose(await shown('By cause', {}), { output: spent });
  for (const title of ['Turns of the session', 'Versions of the agent type']) {
    assertClose(await shown(title, { session: 'right', agent_type: 'right' }), { all: spent }, title);
    assert.deepEqual(await shown(title, { session: 'wrong', agent_type: 'wrong' }), {}, title);
  }
  const report = ['report', '--from', logs.url, '--json', '--by', 'team'];
  const { groups } = JSON.parse(await sandbox.run(required('EXPORTER_BIN'), report));
  assertClose(tallied(groups, 'team'), { right: spent });
}

async function sendEverySignal(t, token, user) {
  const [sandbox, received] = [new Sandbox(t), {}];
  const backEnd = createServer(async (asked, answer) => {
    const body = await text(asked.pipe(createGunzip()));
    received[asked.url] = `${received[asked.url] ?? ''}${body}`;
    answer.end();
  }).listen(0, '127.0.0.1');
  await once(backEnd, 'listening');
  t.after(() => backEnd.close().closeAllConnections());
  const url = `http://127.0.0.1:${backEnd.address().port}`;
  const { address, certificate } = await startCollector(sandbox, [token], {
    logs: url,
    metrics: url,
    traces: url,
  });
  const laptop = new Laptop(sandbox, 'annika', 'shop', { url: `https://${address}`, certificate, token });
  laptop.work('rounds', now() - HOUR);
  await laptop.run('export', '--otlp-endpoint', laptop.otlp.url, '--otlp-metrics-endpoint', laptop.otlp.url);
  assert.deepEqual(Object.keys(received).sort(), ['/v1/logs', '/v1/metrics', '/v1/traces']);
  for (const [path, body] of Object.entries(received)) {
    assert.ok(body.includes(user) && !/somebody|secret-of/.test(body), path);
  }
}

async function play(t, storageNodes) {
  const sandbox = new Sandbox(t);
  const logs = await startVictoriaLogs(sandbox, { storageNodes });
  await fillFirstNode(logs);
  const collector = await startCollector(sandbox, Object.keys(TEAMS).map(tokenOf), { logs: logs.otlp });
  const direct = { url: `https://${collector.address}`, certificate: collector.certificate };
  const gateway = { bob: await startGateway(t, direct), gus: await startGateway(t, direct) };
  const laptop = (user, otlp = direct) => new Laptop(sandbox, user, TEAMS[user], otlp);
  const played = Object.values(MISHAPS).map((mishap) => mishap({ t, laptop, gateway, logs }));
  const laptops = (await Promise.all(played)).flat();
  await logs.flush();

  const reports = async (keys) => {
    const own = laptops.map(async (each) =>
      (await each.groups('--by', keys)).map((row) => ({ ...row, user: each.user })),
    );
    return (await Promise.all(own)).flat();
  };
  const truth = await reports(`${KEYS},cause`);
  const month = new TeamView(logs, RANGE);
  const token = join(sandbox.folder('finance'), 'token');
  writeFileSync(token, `${READER_TOKEN}\r\n`);
  const from = ['report', '--from', logs.readers, '--from-token-file', token];
  const finance = (...flags) => sandbox.run(required('EXPORTER_BIN'), [...from, ...flags], { TZ: ZONE.TZ });
  const fetched = async (...flags) => JSON.parse(await finance('--json', ...flags)).groups;

  async function assertShows(view, groups) {
    assertClose(await view.value('Spend'), sum(groups.map(dollars)), 'Spend');
    const byDay = (await view.rows('By day')).map((row) => [localDay(row.Day), row.Spend]);
    assertClose(tally(byDay), tallied(groups, 'day'), 'By day');
    for (const [title, [heading, key]] of Object.entries(PANELS)) {
      const named = (name) => (key === 'cause' && name === 'unattributed' ? '(unattributed)' : name);
      const shown = (await view.rows(title)).map((row) => [named(row[heading]), row.Spend]);
      assertClose(tally(shown), tallied(groups, key), title);
    }
  }

  await t.test("every panel equals the laptops' reports, for the range and for each day that is clicked", async () => {
    await assertShows(month, truth);
    const days = await month.rows('By day');
    assert.ok(days.length >= 9);
    for (const row of days) {
      const ofDay = truth.filter(({ day }) => day === localDay(row.Day));
      await assertShows(month.follow('By day', 'Spend', row), ofDay);
    }
  });

  await t.test('the filters choose by the latest revision, and take any text', async () => {
    const chosen = { team: TEAMS.cat, user: 'fay', repository: 'github.com/acme/shop' };
    for (const [name, value] of Object.entries(chosen)) {
      assert.ok((await month.options(name)).includes(value), value);
      const wanted = truth.filter((group) => group[name === 'repository' ? 'repo' : name] === value);
      await assertShows(new TeamView(logs, { ...RANGE, variables: { [name]: value } }), wanted);
    }
    const repositories = Object.keys(tallied(truth, 'repo')).sort();
    assert.deepEqual(repositories, ['(none)', 'github.com/acme/shop', 'gitlab.com/pay/api']);
  });

  await t.test('a month holds what was spent in it, whenever that was sent', async () => {
    const before = new TeamView(logs, { ...RANGE, to: MONTH_START * 1000 - 1, variables: { budget: '10' } });
    const earlier = truth.filter(({ day }) => midnight(day) < MONTH_START);
    assertClose(await before.value('Month so far'), sum(earlier.map(dollars)));
    assertClose(await before.value('Budget used'), sum(earlier.map(dollars)) / 10);
    const across = new TeamView(logs, { ...RANGE, to: (MONTH_START + 5 * DAY) * 1000 });
    const later = truth.filter(({ day }) => midnight(day) >= MONTH_START && midnight(day) < MONTH_START + 5 * DAY);
    assertClose(await across.value('Month so far'), sum(later.map(dollars)));
    assert.equal(await before.value('Incomplete records'), 0);
  });

  await t.test('a spike leads to its session, its turns and their traces', async () => {
    const [spike] = (await month.rows('By day')).sort((one, other) => other.Spend - one.Spend);
    assert.equal(spike.Day, SPIKE_DAY * 1000);
    const day = month.follow('By day', 'Spend', spike);
    const [session] = await day.rows('Sessions');
    assert.equal(session.User, 'eve');
    const opened = day.follow('Sessions', 'Session', session);
    const turns = await opened.rows('Turns of the session');
    const eve = laptops.find(({ user }) => user === 'eve');
    const report = JSON.parse(await eve.run('report', '--json', '--session', session.Session));
    const traced = turns.filter((row) => row.Trace);
    const expected = tally(report.turns.map((turn) => [turn.trace_id, turn.tree_cost_usd]));
    assertClose(tally(traced.map((row) => [row.Trace, row.Spend])), expected);
    assertClose(sum(turns.map((row) => row.Spend)), session.Spend);
    assert.ok(opened.link('Turns of the session', 'Trace', traced[0]).search.includes(traced[0].Trace));
    assert.deepEqual(await day.rows('Turns of the session'), []);
  });

  await t.test("an agent's versions stand side by side", async () => {
    assert.ok((await month.options('agent_type')).includes('slow-reader'));
    const view = new TeamView(logs, { ...RANGE, variables: { user: 'eve', agent_type: 'slow-reader' } });
    const eve = laptops.find(({ user }) => user === 'eve');
    const { versions } = JSON.parse(await eve.run('report', '--json', '--agent-type', 'slow-reader'));
    const shown = await view.rows('Versions of the agent type');
    assert.equal(shown.length, 2);
    assert.deepEqual(
      shown.map((row) => row.Runs),
      versions.map((version) => version.runs),
    );
    assertClose({ ...shown.map((row) => row.Median) }, { ...versions.map((version) => version.cost_usd.median) });
    const ofType = truth.filter((group) => group.user === 'eve' && group.agent_type === 'slow-reader');
    assertClose(sum(shown.map((row) => row.Spend)), sum(ofType.map(dollars)));
  });

  await t.test("`report --from` equals the laptops' reports, by every key", async () => {
    const fields = (group) =>
      Object.entries(group).filter(([name]) => !/^(key|title|calls|tokens|incomplete)$|usd$/.test(name));
    const named = (groups, value) => tally(groups.map((group) => [JSON.stringify(fields(group)), value(group)]));
    for (const keys of [
      `${KEYS},cause`,
      'user,hour,token-type',
      'user,month,turn,agent',
      'user,week,pr,skill,coding-agent',
      'user,mcp-server',
    ]) {
      const [theirs, ours] = await Promise.all([fetched('--by', keys), reports(keys)]);
      for (const value of [dollars, (group) => group.calls, (group) => sum(Object.values(group.tokens))]) {
        assertClose(named(theirs, value), named(ours, value), keys);
      }
    }
  });

  await t.test('`report --from` takes the filters, and writes text and CSV', async () => {
    const day = localDay(MONTH_START * 1000);
    const filters = [
      [['--since', day, '--until', day], (group) => group.day === day],
      [['--project', 'Renamed'], (group) => group.project === 'renamed'],
      [['--agent-type', 'main'], (group) => group.agent_type === '(main)'],
      [['--session', truth[0].session.slice(0, 8)], (group) => group.session === truth[0].session],
    ];
    for (const [flags, isWanted] of filters) {
      assertClose(tallied(await fetched(...flags), 'user'), tallied(truth.filter(isWanted), 'user'), `${flags}`);
    }
    assert.match(await finance('--by', 'team'), new RegExp(`The team spent \\$${sum(truth.map(dollars)).toFixed(2)}`));
    const [headings, ...lines] = (await finance('--by', 'user,day', '--format', 'csv')).trim().split(/\r?\n/);
    assert.match(headings, /^key,user,day,.*cost_usd/);
    assert.equal(lines.length, new Set(truth.map(({ user, day }) => user + day)).size);
  });

  await t.test("`report --from` says why as the laptops' reports do, and fails over a ceiling", async () => {
    const own = await Promise.all(laptops.map(async (each) => JSON.parse(await each.run('report', '--json', '--why'))));
    const theirs = JSON.parse(await finance('--json', '--why'));
    const names = { causes: (row) => `${row.cause} ${row.detail}`, token_types: (row) => row.token_type };
    for (const [list, name] of Object.entries(names)) {
      const costs = (rows) => tally(rows.map((row) => [name(row), row.cost_usd]));
      assertClose(costs(theirs[list]), costs(own.flatMap((report) => report[list])), list);
    }
    await assert.rejects(finance('--fail-over', `${sum(truth.map(dollars)) - 0.01}`), { code: 3 });
  });

  await t.test("a laptop's token cannot read, and a reader's cannot write", async () => {
    writeFileSync(token, tokenOf('ann'));
    assert.match((await finance().catch((error) => error)).stderr, /401.*reader's token/);
    const asReader = { method: 'POST', headers: { authorization: `Bearer ${READER_TOKEN}` }, body: '{"_msg":"x"}' };
    await assert.rejects(get(`${logs.readers}/insert/jsonline`, asReader), /answered 400/);
    const stranger = new Laptop(sandbox, 'stranger', 'none', direct);
    stranger.work('rounds', MONTH_START);
    await assert.rejects(stranger.run('doctor'), ({ stdout }) => /401/.test(stdout));
    assert.deepEqual(await month.options('user'), Object.keys(TEAMS).sort());
    assert.doesNotMatch(JSON.stringify(await logs.rows('*')), /secret-of|password/);
  });

  if (storageNodes) {
    await t.test('revisions of one record lie on different nodes', async () => {
      const ids = (node) => get(`${node}/select/logsql/query?query=user:* | uniq (claude_agent.record_id)`);
      const [first, second] = (await Promise.all(logs.nodes.map(ids))).map((text) => text.trim().split('\n'));
      assert.ok(first.some((id) => second.includes(id)));
    });
  }
}

/** A cluster spreads a stream over its nodes only after its first 1,000 rows. */
function fillFirstNode(logs) {
  const filler = (kind) => ({
    _time: new Date(RANGE.from - 1000).toISOString(),
    event_name: 'claude_agent.usage',
    'service.name': 'claude-agents',
    'claude_agent.kind': kind,
    'claude_agent.record_id': '1',
    'claude_agent.revision': kind === 'withdrawn' ? '2' : '1',
  });
  return logs.insert(['turn', 'round', 'remainder', 'withdrawn'].flatMap((kind) => Array(1000).fill(filler(kind))));
}

/**
 * A way to the Collector. With `onRequest` set to `hang up` it passes nothing on. With a function there, it passes the
 * request on and calls that in place of answering.
 */
async function startGateway(test, { url, certificate }) {
  const gateway = { certificate };
  const relay = createServer((asked, answer) => {
    const { onRequest } = gateway;
    if (onRequest === 'hang up') return asked.destroy();
    const { host: _, ...headers } = asked.headers;
    const onward = request(url + asked.url, { method: asked.method, headers, ca: readFileSync(certificate) }, (got) =>
      onRequest ? onRequest(got.resume()) : got.pipe(answer.writeHead(got.statusCode, got.headers)),
    );
    asked.pipe(onward);
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  test.after(() => relay.close().closeAllConnections());
  return Object.assign(gateway, { url: `http://127.0.0.1:${relay.address().port}` });
}
