// Times the Team dashboard and `report --from` on a month of a simulated team's usage records.
//
//   node records.bench.mjs DEVELOPERS [SHARE OF RECORDS THAT ARE REVISED] [REVISIONS OF EACH] [SHARE SENT TWICE]
//
// The records have the attributes of real ones. Each developer has 84 a day, in six sessions, on 22 days. Each
// session also withdraws an id for each of its quarters of an hour, and two for each of two models.
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Laptop } from './support/laptop.mjs';
import { DAY } from './support/recordings.mjs';
import { assertClose } from './support/reports.mjs';
import { get, now, required, Sandbox } from './support/sandbox.mjs';
import { TeamView } from './support/team-view.mjs';
import { READER_TOKEN, startVictoriaLogs } from './support/victorialogs.mjs';

const [developers = 50, revisedShare = 0.1, revisions = 1, repeatedShare = 0.02] = process.argv.slice(2).map(Number);
const [DAYS, SESSIONS_A_DAY, RECORDS_A_SESSION, TEAM_SIZE] = [22, 6, 14, 10];
const QUARTER = 900;
const RUNS = 3;

let seed = 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}
const pick = (list) => list[Math.floor(random() * list.length)];
const hex = (digits) =>
  Array.from({ length: digits / 4 }, () => (65536 + ((random() * 65536) | 0)).toString(16).slice(1)).join('');
const newId = () => String(BigInt(`0x${hex(16)}`));

/** One session's records, made from real ones. */
function* session(real, developer, start) {
  const team = Math.floor(developer / TEAM_SIZE);
  const project = `project-${2 * team + Math.floor(random() * 5)}`;
  const names = {
    user: `user-${developer}`,
    team: `team-${team}`,
    'session.id': [8, 4, 4, 4, 12].map(hex).join('-'),
    'claude_agent.project': project,
    'claude_agent.repository': `github.com/acme/${project}`,
  };
  for (let index = 0; index < RECORDS_A_SESSION; index++) {
    const { _stream, _stream_id, ...record } = pick(real);
    const size = 10 * random();
    for (const key in record) if (key.includes('cost_usd')) record[key] = Math.round(record[key] * size * 1e10) / 1e10;
    yield Object.assign(record, names, {
      _time: new Date((start + Math.floor(index / 3) * QUARTER) * 1000).toISOString(),
      'claude_agent.record_id': newId(),
      'claude_agent.id': record['claude_agent.id'] && `a${hex(16)}`,
      trace_id: hex(32),
    });
  }
  for (const quarter of [0, 0, 0, 0, 0, 1, 2, 3, 4]) {
    yield {
      _time: new Date((start + quarter * QUARTER) * 1000).toISOString(),
      _msg: 'withdrawn $0.0000',
      event_name: real[0].event_name,
      'service.name': real[0]['service.name'],
      user: names.user,
      'claude_agent.record_id': newId(),
      'claude_agent.revision': real[0]['claude_agent.revision'],
      'claude_agent.kind': 'withdrawn',
      'claude_agent.withdraws': 'remainder',
      'claude_agent.cost_usd': 0,
    };
  }
}

/** A record's rows: its store's revisions, and at times a lower one from a store that knows nothing of them. */
function* sent(record) {
  const lower = (by) => ({
    ...record,
    'claude_agent.revision': String(BigInt(record['claude_agent.revision']) - BigInt(by)),
    'claude_agent.revision_id': newId(),
    ...(by > 0 && record['claude_agent.kind'] !== 'withdrawn' && { 'claude_agent.cost_usd': 0.5 }),
  });
  const isRevised = record['claude_agent.kind'] !== 'withdrawn' && random() < revisedShare;
  let last;
  for (let by = isRevised ? revisions : 0; by >= 0; by--) {
    last = { ...lower(by), 'claude_agent.replaces': last?.['claude_agent.revision_id'] };
    yield last;
  }
  if (random() < repeatedShare) yield lower(revisions + 1);
}

/** Returns how many rows it wrote, and what their highest revisions cost. */
async function fill(logs, real, first) {
  let [rows, dollars] = [0, 0];
  for (let day = 0; day < DAYS; day++) {
    for (let team = 0; team < developers; team += 10 * TEAM_SIZE) {
      const batch = [];
      for (let developer = team; developer < Math.min(developers, team + 10 * TEAM_SIZE); developer++) {
        for (let number = 0; number < SESSIONS_A_DAY; number++) {
          for (const record of session(real, developer, first + day * DAY + number * 6 * QUARTER)) {
            dollars += record['claude_agent.cost_usd'];
            batch.push(...sent(record));
          }
        }
      }
      rows += batch.length;
      await logs.insert(batch);
    }
  }
  await logs.flush();
  return { rows, dollars };
}

const metric = async (logs, name) => Number((await get(`${logs.url}/metrics`)).match(`\\n${name} (.+)`)[1]);

/** Prints the median time, and the server's mean CPU time. */
async function time(logs, name, work) {
  const [seconds, cpu] = [[], await metric(logs, 'process_cpu_seconds_total')];
  for (let run = 0; run < RUNS; run++) {
    const began = now();
    await work();
    seconds.push(now() - began);
  }
  // The server makes its metrics anew only once a second.
  await new Promise((resolve) => setTimeout(resolve, 1100));
  const used = ((await metric(logs, 'process_cpu_seconds_total')) - cpu) / RUNS;
  console.log(`${name}: ${seconds.sort((a, b) => a - b)[RUNS >> 1].toFixed(2)} s, and ${used.toFixed(2)} s of CPU`);
}

const endings = [];
const sandbox = new Sandbox({ after: (ending) => endings.push(ending) });
try {
  const logs = await startVictoriaLogs(sandbox);
  const laptop = new Laptop(sandbox, 'sample', 'sample', { url: logs.otlp });
  for (const recording of ['rounds', 'causes']) laptop.work(recording, now() - 400 * DAY);
  await laptop.run('export');
  await logs.flush();
  const real = await logs.rows('!claude_agent.kind:=withdrawn');

  const from = (Math.floor(now() / DAY) - 30) * DAY;
  const { rows, dollars } = await fill(logs, real, from + DAY / 3);
  await get(`${logs.url}/internal/force_merge`);
  await new Promise((resolve) => setTimeout(resolve, 5000 + 20 * developers));
  const files = readdirSync(sandbox.folder('logs'), { recursive: true });
  const bytes = files.reduce(
    (sum, file) => sum + (statSync(join(sandbox.folder('logs'), file), { throwIfNoEntry: false })?.size ?? 0),
    0,
  );
  console.log(`${developers} developers: ${rows} rows, in ${(bytes / 1e6).toFixed(0)} MB`);

  const range = { from: from * 1000, to: now() * 1000 };
  const view = (variables) => new TeamView(logs, { ...range, variables: { agent_type: 'Explore', ...variables } });
  assertClose(await view().value('Spend'), dollars, 'Spend', 0.005);
  const [{ Session }] = await view().rows('Sessions');
  await time(logs, 'The whole dashboard', () => view({ session: Session }).open());
  await time(logs, 'The same for one team', () => view({ session: Session, team: 'team-0' }).open());
  await time(logs, 'The same for one day', () =>
    Object.assign(view({ session: Session }), { to: range.from + DAY * 1000 }).open(),
  );
  const token = join(laptop.home, 'token');
  writeFileSync(token, READER_TOKEN);
  const report = ['report', '--from', logs.readers, '--from-token-file', token, '--since', '31d', '--by', 'user,day'];
  await time(logs, 'report --from --by user,day', () => sandbox.run(required('EXPORTER_BIN'), report));
  console.log(
    `The server's peak memory: ${((await metric(logs, 'process_resident_memory_peak_bytes')) / 2 ** 20).toFixed(0)} MiB`,
  );
} finally {
  for (const ending of endings) await ending();
}
