import type { AgentSpawnInput, On } from 'claude-code';
import { type Engine, expect, test } from 'claude-code/testing';
import type { Event } from '../hooks/common/types.ts';
import { startSession } from './session.ts';

const SPAWN: AgentSpawnInput = {
  tool_use_id: 'toolu_1',
  prompt: 'Work.',
  description: 'Work',
  subagentType: 'Explore',
  provider: { plugin: 'engine', tier: 'core' },
  parentModel: 'opus',
  background: true,
  fork: false,
};

const order = (agent: string | null): Event => ({
  type: 'orders',
  orders: [{ agent, to_parent: 'Stopped by a budget.', to_user: 'it loops' }],
});

/** Each new agent's id is its description. */
async function start($: Engine, on: On) {
  const stopped: (string | undefined)[] = [];
  on('agent.list', () => ({ value: [] }));
  on('agent.spawn', (_, e) => ({ model: 'opus', agentId: e.description }));
  on('agent.report', (_, e) => ({ text: e.text }));
  on('turn.start', (_, e) => ({ turnId: e.turnId }));
  on('tool.call', { tool: 'TaskStop' }, (_, e) => {
    stopped.push(e.task_id);
    return { result: { message: '', task_id: `${e.task_id}`, task_type: 'local_agent' } };
  });
  const session = await startSession($, on);
  let tickets = 0;
  async function spawn(id: string, parentAgentId?: string, denial: string | null = null) {
    const outcome = $.agent.spawn({ ...SPAWN, description: id, parentAgentId });
    await session.clock.settle();
    await session.send({ type: 'verdict', ticket: tickets++, denial });
    if (!denial) await $.turn.start({ text: '', turnId: id, agentId: id });
    await session.clock.settle();
    return outcome;
  }
  return { ...session, stopped, spawn };
}

test('an order stops the agent before its descendants, once each, and one that it starts too late', async ($, on) => {
  const { spawn, send, stopped, toasts } = await start($, on);
  for (const [id, parent] of [['top'], ['sibling'], ['child', 'top'], ['grandchild', 'child']])
    await spawn(`${id}`, parent);
  await send(order('top'), order('top'));
  expect(stopped).toEqual(['top', 'child', 'grandchild']);
  expect(toasts).toEqual(['Stopped "top": it loops']);
  await spawn('late', 'child');
  expect(stopped.slice(3)).toEqual(['late']);
});

test('the parent reads why, and cannot wake the agent until the order is lifted', async ($, on) => {
  const { spawn, send } = await start($, on);
  await spawn('top');
  await send(order(null));
  const { subagentType, provider } = SPAWN;
  const report = await $.agent.report({ agentId: 'top', subagentType, provider, status: 'stopped', text: 'So far…' });
  expect(report.text).toBe('Stopped by a budget.\n\nSo far…');
  const wake = () => $.agent.spawn({ ...SPAWN, description: 'top', resume: { agentId: 'top' } });
  expect((await wake()).deny).toBe('Stopped by a budget.');
  await send({ type: 'orders', orders: [] });
  expect((await wake()).agentId).toBe('top');
});

test('a spawn obeys its verdict, and goes ahead if none comes', async ($, on) => {
  const { spawn, clock, requests } = await start($, on);
  expect((await spawn('first', undefined, 'Enough.')).deny).toBe('Enough.');
  const unanswered = $.agent.spawn({ ...SPAWN, description: 'second' });
  await clock.settle();
  await clock.advance(2000);
  expect((await unanswered).agentId).toBe('second');
  await clock.settle();
  expect(requests.at(-1)).toEqual({ type: 'spawned', ticket: 1, agent: 'second' });
});
