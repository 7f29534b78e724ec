// Times the mod in a real Claude Code. Run it with `npm run bench`, on a quiet machine and a release build.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { EXPORTER, Machine } from './support/machine.ts';
import { bash, costing, type Script, spawn, tool } from './support/script.ts';
import { gate, until } from './support/wait.ts';

const [PANE_CALLS, TOOL_CALLS, TOOL_ROUNDS, IDLE_SECONDS] = [30, 100, 5, 60];
const TICKS_PER_SECOND = 100;

const quantile = (values: number[], share: number): number =>
  values.toSorted((one, other) => one - other)[Math.floor(share * (values.length - 1))] ?? Number.NaN;

function judge(what: string, figure: number, unit: string, target: number): void {
  console.log(`${what}: ${figure.toFixed(2)} ${unit} (target: under ${target})`);
  if (!(figure < target)) process.exitCode = 1;
}

/** From the end of an agent's response to its cost in the pane. Then the same session is left alone. */
async function paneAndIdle(): Promise<void> {
  const gates = Array.from({ length: PANE_CALLS }, gate);
  const worker = gates.map(({ opened }) => ({ tools: [bash('true')], usage: costing(0.01), until: opened }));
  const machine = await Machine.start(undefined, { script: { main: [{ tools: [spawn('worker')] }], worker } });
  const terminal = await machine.terminal();
  await terminal.submit('Go.');
  await terminal.shows('1 agent running');
  await terminal.submit('/agent-tree');
  await terminal.shows('Agents (1)');
  const delays: number[] = [];
  for (const [index, { open }] of gates.entries()) {
    await until('the next request', () => machine.model.responsesOf('worker')[index]);
    await sleep(300 + 7 * index);
    const [row, start] = [new RegExp(`builtin .*\\$${(0.01 * (index + 1)).toFixed(4)}(?!\\+)`), performance.now()];
    open();
    while (!row.test(await terminal.screen()) && performance.now() - start < 5000) await sleep(5);
    delays.push(performance.now() - start);
  }
  console.log(`a new call shows in the pane, median: ${quantile(delays, 0.5).toFixed(0)} ms`);
  judge('a new call shows in the pane, 95th percentile', quantile(delays, 0.95), 'ms', 250);

  await machine.untilIdle();
  const child = (await machine.launch('pgrep', ['-fx', `.*${EXPORTER} pane`]).ended).stdout.trim();
  const ticks = () => {
    const [user, system] = readFileSync(`/proc/${child}/stat`, 'utf8').split(' ').slice(13, 15);
    return Number(user) + Number(system);
  };
  const before = ticks();
  await sleep(1000 * IDLE_SECONDS);
  judge('the idle child, CPU', (100 * (ticks() - before)) / TICKS_PER_SECOND / IDLE_SECONDS, '% of a core', 0.5);
  const resident = /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child}/status`, 'utf8'))?.[1];
  judge('the idle child, resident memory', Number(resident) / 1024, 'MiB', 20);
  await machine.close();
}

/** From the end of a response that calls a tool to the next request. The command hooks run either way. */
async function toolCalls(withMod: boolean): Promise<number[]> {
  const script: Script = {};
  const machine = await Machine.start(undefined, { script });
  const read = tool('Read', { file_path: join(machine.project, 'README.md') });
  // No model answers at once, and the band is drawn while it thinks.
  script.main = Array.from({ length: TOOL_CALLS }, () => ({ tools: [read], seconds: 0.2 }));
  const path = join(machine.plugin, 'hooks/hooks.json');
  if (!withMod) writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), modules: undefined }));
  await (await machine.terminal()).submit('Go.');
  const { ledger } = machine.model;
  await until('the last response', () => ledger[TOOL_CALLS], 600);
  await machine.close();
  return ledger.slice(1).map((entry, index) => entry.started - (ledger[index]?.ended ?? Number.NaN));
}

await paneAndIdle();
const times = { with: [] as number[], without: [] as number[] };
for (let round = 0; round < TOOL_ROUNDS; round++) {
  times.with.push(...(await toolCalls(true)));
  times.without.push(...(await toolCalls(false)));
}
const [withMod, withoutMod] = [quantile(times.with, 0.5), quantile(times.without, 0.5)];
console.log(`a tool call, median: ${withMod.toFixed(2)} ms with the mod, ${withoutMod.toFixed(2)} ms without`);
judge('the mod adds to a tool call', withMod - withoutMod, 'ms', 1);
