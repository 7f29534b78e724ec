// What can be told from the dashboards and deploy/ without a server.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { parser as traceQl } from '@grafana/lezer-traceql';
import { dashboards, panelsOf, team } from './support/grafana.mjs';
import { shipped } from './support/prometheus.mjs';
import { ROOT } from './support/sandbox.mjs';

const { getValueFormatterIndex, rangeUtil } = createRequire(import.meta.url)('@grafana/data');

const everyDashboard = [...Object.values(dashboards), team];
const panels = Object.values(dashboards).flatMap(panelsOf);
const overrides = (panel, id) =>
  (panel.fieldConfig.overrides ?? []).flatMap(({ properties }) => properties.filter((each) => each.id === id));
const links = (panel) => overrides(panel, 'links').flatMap(({ value }) => value);
const variablesOf = (dashboard) => dashboard.templating.list.map(({ name }) => name);

test('every panel has a one-line description, a unit that Grafana knows, and the chosen data source', () => {
  for (const panel of everyDashboard.flatMap(panelsOf)) {
    assert.match(panel.description, /^[^\n]{20,125}$/, panel.title);
    // A Node Graph prints its unit as it stands.
    const known = (unit) => (panel.type === 'nodeGraph' ? unit : getValueFormatterIndex()[unit]);
    const units = [panel.fieldConfig.defaults.unit, ...overrides(panel, 'unit').map(({ value }) => value)];
    for (const unit of units) assert.ok(known(unit), `${panel.title} has the unit ${unit}`);
    const chosen = panels.includes(panel) ? ['${datasource}'] : ['${records}', '-- Dashboard --'];
    for (const { datasource } of [panel, ...panel.targets]) assert.ok(chosen.includes(datasource.uid), panel.title);
  }
});

test('every query obeys the user and exporter filters, and none estimates with rate() or increase()', () => {
  for (const { expr } of panels.flatMap((panel) => panel.targets)) {
    assert.doesNotMatch(expr, /\b(i?rate|increase|delta)\(/);
    assert.doesNotMatch(expr, /claude_agent_[\w:]+(?![\w:]|\{user=~"\$user", store_id=~"\$exporter")/);
  }
});

test('panels of single agents say that they cover what was seen live', () => {
  const single = panels.filter((panel) => panel.targets.some(({ expr }) => expr.includes('claude_agent_instance_')));
  assert.ok(single.length > 0);
  for (const panel of single) assert.match(panel.description, /`serve` (saw|sees them) live/, panel.title);
});

test('the dashboards share their first variables, link to each other, and use no variable that they lack', () => {
  assert.deepEqual(Object.keys(dashboards), ['causes', 'cost', 'messages', 'running', 'team-counters']);
  for (const dashboard of Object.values(dashboards)) {
    assert.deepEqual(variablesOf(dashboard).slice(0, 4), ['datasource', 'user', 'project', 'exporter']);
  }
  for (const dashboard of everyDashboard) {
    assert.deepEqual(dashboard.links[0].tags, dashboards.cost.tags);
    assert.deepEqual(dashboard.tags, dashboards.cost.tags);
    for (const [, name] of JSON.stringify(dashboard).matchAll(/\$\{?([a-z][a-z_]*)/g)) {
      assert.ok(variablesOf(dashboard).includes(name), `${dashboard.title} uses $${name}`);
    }
  }
});

test('panels fill the grid, each with an id of its own', () => {
  for (const dashboard of everyDashboard) {
    assert.equal(new Set(dashboard.panels.map(({ id }) => id)).size, dashboard.panels.length);
    let [x, y] = [0, 0];
    for (const { gridPos, title } of dashboard.panels) {
      assert.deepEqual([gridPos.x, gridPos.y], [x, y], title);
      [x, y] = x + gridPos.w === 24 ? [0, y + gridPos.h] : [x + gridPos.w, y];
    }
  }
});

test('a link sets a variable of a dashboard that exists, or opens a trace id, a Jaeger search or valid TraceQL', () => {
  const cell = '4bf92f3577b34da6a3ce929d0e0e4736';
  const kinds = new Set();
  for (const { url } of panels.flatMap(links)) {
    const filled = url.replace('${__value.raw:percentencode}', cell).replace(/\$\{[^}]+\}/g, 'variable');
    const { pathname, searchParams } = new URL(filled, 'http://127.0.0.1');
    if (pathname !== '/explore') {
      const target = Object.values(dashboards).find(({ uid }) => pathname === `/d/${uid}`);
      assert.ok(variablesOf(target).some((name) => searchParams.get(`var-${name}`) === cell));
      kinds.add('dashboard');
      continue;
    }
    const [{ query, tags, queryType = 'id' }] = JSON.parse(searchParams.get('panes')).trace.queries;
    if (queryType === 'traceql') traceQl.configure({ strict: true }).parse(query);
    else if (queryType === 'search') assert.equal(tags, `claude_agent.id="${cell}" claude_agent.kind=round`);
    else assert.equal(query, cell);
    kinds.add(queryType);
  }
  assert.deepEqual([...kinds].sort(), ['dashboard', 'id', 'search', 'traceql']);
});

test("a search in Tempo covers the dashboard's range, and asks for more than its default results", () => {
  const searches = panels.flatMap(links).filter(({ url }) => url.includes('traceql'));
  assert.ok(searches.length > 0);
  for (const { url } of searches) {
    const { range, queries } = JSON.parse(new URL(url, 'http://127.0.0.1').searchParams.get('panes')).trace;
    // Without `now`, Explore reads a time as milliseconds or a date, and else falls back to its default range.
    assert.deepEqual(range, { from: '${__from}', to: '${__to}' });
    assert.ok(queries[0].limit > 20 && queries[0].spss > 3 && queries[0].spss <= 100);
  }
  const { query_frontend, overrides } = shipped('tempo/tempo.yaml');
  assert.equal(query_frontend.search.max_duration, overrides.defaults.compaction.block_retention);
});

test("no look back passes Grafana Cloud's 32 days", () => {
  const variables = Object.values(dashboards).flatMap((dashboard) => dashboard.templating.list);
  const offered = variables
    .filter(({ name }) => name === 'lookback')
    .flatMap(({ options }) => options.map(({ value }) => value));
  const fixed = [...JSON.stringify(dashboards).matchAll(/\[(\d+[hd])\]/g)].map(([, window]) => window);
  for (const window of [...offered, ...fixed]) assert.ok(rangeUtil.intervalToSeconds(window) <= 32 * 86400, window);
});

test('dashboards can be saved, and Tempo has room for the live traces of several exporters', () => {
  assert.equal(shipped('grafana/dashboards.yaml').providers[0].allowUiUpdates, true);
  assert.ok(shipped('tempo/tempo.yaml').overrides.defaults.ingestion.max_traces_per_user >= 10 * 8000);
});

test('Tempo keeps a write-ahead block for as long as it takes old spans', () => {
  const { complete_block_timeout, wal } = shipped('tempo/tempo.yaml').live_store;
  const [kept, taken] = [complete_block_timeout, wal.ingestion_time_range_slack].map(rangeUtil.intervalToSeconds);
  assert.ok(kept >= taken);
});

test('a table whose link names the agent type has that column', () => {
  const linking = panels.filter((panel) => links(panel).some(({ url }) => url.includes('fields.agent_type')));
  assert.ok(linking.length > 0);
  for (const { title, transformations } of linking) assert.match(JSON.stringify(transformations), /agent_type/, title);
});

test('every alert has a case that fires, a case that stays quiet, and an entry in the runbook', () => {
  const cases = shipped('prometheus/alerts.test.yml').tests.flatMap((each) => each.alert_rule_test ?? []);
  const runbook = readFileSync(join(ROOT, 'deploy/prometheus/runbook/index.html'), 'utf8');
  for (const { alert, annotations } of shipped('prometheus/alerts.yml').groups.flatMap(({ rules }) => rules)) {
    const fires = cases.filter(({ alertname }) => alertname === alert).map((each) => 'exp_alerts' in each);
    assert.deepEqual(new Set(fires), new Set([true, false]), alert);
    assert.equal(annotations.runbook_url, `{{ $externalURL }}/user/#${alert.toLowerCase()}`);
    assert.ok(runbook.includes(`id="${alert.toLowerCase()}"`), `the runbook has ${alert}`);
  }
});

test('the Compose stack listens on loopback, and mounts files that exist and every dashboard', () => {
  const { services } = shipped('compose.yaml');
  for (const [name, { ports, volumes }] of Object.entries(services)) {
    for (const port of ports) assert.match(port, /^127\.0\.0\.1:/, name);
    const files = volumes.map((volume) => volume.split(':')[0]).filter((source) => source.startsWith('.'));
    for (const file of files) assert.ok(existsSync(join(ROOT, 'deploy', file)), `${name} mounts ${file}`);
    if (!name.startsWith('grafana')) continue;
    for (const { uid } of everyDashboard) assert.ok(files.includes(`../dashboards/${uid}.json`), uid);
  }
});

test('Grafana is provisioned with the traces that links open, at the port of each trace store', () => {
  const { services } = shipped('compose.yaml');
  const traces = dashboards.cost.templating.list.find(({ name }) => name === 'traces').current.value;
  const source = shipped('grafana/datasources.yaml').datasources.find(({ uid }) => uid === traces);
  const urlIn = (service) => services[service].environment[source.url.slice(1)];
  assert.equal(urlIn('grafana-tempo'), `http://tempo:${shipped('tempo/tempo.yaml').server.http_listen_port}`);
  const jaeger = shipped('jaeger/config.yaml').extensions.jaeger_query.http.endpoint;
  assert.equal(urlIn('grafana-jaeger'), `http://jaeger:${jaeger.split(':').at(-1)}`);
  const [{ options }] = shipped('grafana/dashboards.yaml').providers;
  assert.ok(services['grafana-tempo'].volumes.some((volume) => volume.includes(`:${options.path}/`)));
});

test("Grafana is provisioned with the Team dashboard's data source and its plugin", () => {
  const { services } = shipped('compose.yaml');
  const type = team.templating.list.find(({ name }) => name === 'records').query;
  const source = shipped('grafana/datasources.yaml').datasources.find((each) => each.type === type);
  assert.equal(source.url, `http://victorialogs:${services.victorialogs.ports[0].split(':').at(-1)}`);
  assert.equal(services['grafana-jaeger'].environment.GF_PLUGINS_PREINSTALL_SYNC, type);
});
