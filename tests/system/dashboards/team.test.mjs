// Twenty laptops push through a real Collector, with the shipped team configuration, into a real Prometheus.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { test } from 'node:test';
import { dial, startCollector } from './support/collector.mjs';
import { Exporter, pushTo } from './support/exporter.mjs';
import { View } from './support/grafana.mjs';
import { tokenOf } from './support/laptop.mjs';
import { startPrometheus } from './support/prometheus.mjs';
import { DAY, place, QUIET_SECONDS, replay } from './support/recordings.mjs';
import { assertClose, bill, billByProject, sum, tally } from './support/reports.mjs';
import { now, Sandbox, sleepUntil } from './support/sandbox.mjs';

const USERS = Array.from({ length: 20 }, (_, index) => `user-${index + 1}`);
const RECORDINGS = ['rounds', 'workflow', 'team'];

test('team', async (t) => {
  const sandbox = new Sandbox(t);
  const laptops = await Promise.all(USERS.map((user) => Exporter.create(sandbox, user)));
  // Half push only what the team needs.
  for (const laptop of laptops.slice(0, 10)) laptop.metricsSet = 'team';
  const teamOf = (laptop) => `team-${laptops.indexOf(laptop) % 3}`;
  const stranger = await Exporter.create(sandbox, 'stranger');
  for (const { claude } of [...laptops, stranger]) place('rounds', claude, now() - 40 * DAY);
  const placed = now();

  const prometheus = await startPrometheus(sandbox);
  const collector = await startCollector(sandbox, [...USERS, 'renamed'].map(tokenOf), { metrics: prometheus.otlp });
  const network = await startNetwork(t, collector.address);
  const [traveller, renamed] = laptops;
  const serve = (laptop) =>
    laptop.serve(
      ...pushTo(`https://${laptop === traveller ? network.address : collector.address}`, '2s'),
      ...['--label', `team=${teamOf(laptop)}`],
      ...['--otlp-header', `Authorization=Bearer ${tokenOf(laptop.user)}`, '--otlp-ca-file', collector.certificate],
    );
  await sleepUntil(placed + QUIET_SECONDS);
  await Promise.all([...laptops, stranger].map((laptop) => serve(laptop)));
  await prometheus.caughtUp(...laptops);

  network.cut();
  const from = now();
  const online = laptops.slice(1);
  // Each laptop does different work: some in the project of its history, some in new ones.
  const sessions = laptops.map(({ claude }, index) => {
    const edit = (text) =>
      text.replace(/"output_tokens":(\d+)/g, (_, tokens) => `"output_tokens":${tokens * (index + 1)}`);
    return replay(RECORDINGS[index % 3], claude, { project: index % 2 ? `project-${index % 4}` : 'shop', edit });
  });
  await Promise.all(sessions);
  await prometheus.caughtUp(...online);

  const reports = new Map();
  for (const laptop of laptops) reports.set(laptop, await laptop.report(from));
  const bills = (some) => Object.fromEntries(some.map((laptop) => [laptop.user, bill(reports.get(laptop))]));
  const view = (options) =>
    new View(prometheus, 'team-counters', { from, to: now(), variables: { silence: 9 }, ...options });
  const byUser = async (team) => Object.fromEntries((await team.rows('By user')).map((row) => [row.User, row.Spend]));

  await t.test('while one laptop is offline, it is silent and its spend is missing', async () => {
    const team = view();
    assert.deepEqual(
      (await team.rows('Gone silent')).map((row) => row.User),
      [traveller.user],
    );
    assert.deepEqual([await team.value('Users reporting'), await team.value('Users silent')], [19, 1]);
    assertClose(await byUser(team), bills(online));
  });

  const offline = now() - 2;
  network.mend();
  await prometheus.caughtUp(traveller);
  const total = sum([...reports.values()].map(bill));

  await t.test("once it is back, the team's total is the sum of the twenty reports", async () => {
    const team = view();
    assertClose(await team.value('Spend'), total);
    assertClose(await byUser(team), bills(laptops));
    const teams = tally(laptops.map((laptop) => [teamOf(laptop), bill(reports.get(laptop))]));
    assertClose(await team.totals('By team', 'team'), teams);
    assertClose(await team.totals('Spend over time', 'name'), teams);
    assertClose(sum(Object.values(await team.totals('By model', 'model'))), total);
    const byCause = await team.totals('By cause', 'cause');
    assertClose(sum(Object.values(byCause)), total);
    assertClose(await new View(prometheus, 'causes', { from, to: now() }).totals('By cause', 'cause'), byCause);
    assertClose(await view({ variables: { team: 'team-1' } }).value('Spend'), teams['team-1']);
    const projects = tally([...reports.values()].flatMap((report) => Object.entries(billByProject(report))));
    assertClose(await team.totals('By project', 'project_name'), projects);
    assertClose(await view({ variables: { user: 'user-7' } }).value('Spend'), bills(laptops)['user-7']);
  });

  await t.test("a user's link shows the same spend, also for a laptop that pushes few series", async () => {
    const team = view();
    for (const row of await team.rows('By user'))
      assertClose(await team.follow('By user', 'User', row).value('Spend'), row.Spend);
    assert.ok((await prometheus.value(`count({user="${traveller.user}"})`)) < 200);
  });

  await t.test('what it spent offline lands in a range that began while it was away', async () => {
    const team = view({ from: offline, variables: { user: traveller.user } });
    assertClose(await team.value('Spend'), bills(laptops)[traveller.user]);
  });

  await t.test('the month so far is held against the budget, whatever the range', async () => {
    const team = view({ from: now() - 2, variables: { budget: 100 } });
    const month = await team.value('Month so far');
    // In a month's first minutes, some of the work belongs to the month before.
    const sameMonth = new Date(from * 1000).getUTCMonth() === new Date().getUTCMonth();
    assert.ok(sameMonth ? Math.abs(month - total) < 1e-8 : month <= total, `${month} of ${total}`);
    assertClose(await team.value('Budget used'), month / 100);
    assert.ok((await team.value('Month at this pace')) >= month);
  });

  await t.test('a laptop with a wrong token gets nothing in', async () => {
    assert.deepEqual((await view().options('user')).sort(), [...USERS].sort());
  });

  await t.test('a changed --user counts once, under the new name', async () => {
    await renamed.stop();
    renamed.user = 'renamed';
    place('team', renamed.claude, from + 1);
    await serve(renamed);
    await prometheus.caughtUp(renamed);
    reports.set(renamed, await renamed.report(from));
    assertClose(await byUser(view()), bills(laptops));
    assert.deepEqual(await view().rows('Gone silent'), []);
  });
});

/** A way to an address that can be cut and mended. */
async function startNetwork(test, destination) {
  const sockets = new Set();
  let up = true;
  const relay = createServer((socket) => {
    if (!up) return socket.destroy();
    sockets.add(socket);
    pipeline(socket, dial(destination), socket, () => sockets.delete(socket));
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  const cut = () => {
    up = false;
    for (const socket of sockets) socket.destroy();
  };
  const mend = () => {
    up = true;
  };
  test.after(() => {
    cut();
    relay.close();
  });
  return { address: `127.0.0.1:${relay.address().port}`, cut, mend };
}
