// Joins the mod to Claude Code's events. None of them is on the path of a tool call, and a hook that fails is skipped.
import type { EngineInterface, Register } from 'claude-code';
import type { Host } from './host.ts';
import { Mod } from './mod.ts';
import type { Navigation } from './navigation.ts';

const PANE = 'agent-tree';
/** Where a surface scrolls the pane by itself, it gets this many rows at a time. */
const PAGE_ROWS = 100;
const TOAST_MILLISECONDS = 10_000;
/** Enough to tell a prompt from a notification. */
const TURN_TEXT = 100;
const MOST_ATTEMPTS = 500;
const RETRY_MILLISECONDS = 10;

const KEYS: Record<string, (navigation: Navigation) => void> = {
  up: (navigation) => navigation.step(-1),
  down: (navigation) => navigation.step(1),
  pageup: (navigation) => navigation.page(-1),
  pagedown: (navigation) => navigation.page(1),
  home: (navigation) => navigation.scroll(-Infinity),
  end: (navigation) => navigation.scroll(Infinity),
  right: (navigation) => navigation.open(navigation.selected),
  return: (navigation) => navigation.open(navigation.selected),
  left: (navigation) => navigation.back(),
  backspace: (navigation) => navigation.back(),
};

function hostOf($: EngineInterface): Host {
  // Claude Code aborts calls while a hook that it has abandoned still runs, such as a render that a newer one replaces.
  async function retried<Result>(call: () => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await call();
      } catch (error) {
        if (attempt === MOST_ATTEMPTS || !/\baborted\b/.test(String(error))) throw error;
        await $.clock.sleep(RETRY_MILLISECONDS).catch(() => {});
      }
    }
  }

  return {
    async open(argv) {
      const { token } = await retried(() => $.process.open({ argv }));
      return {
        send: (text) => retried(() => $.process.send({ token, text })),
        read: () => retried(() => $.process.read({ token })),
        close: () => $.process.close({ token }),
      };
    },
    async session() {
      const [id, { transcriptPath }] = await retried(() => Promise.all([$.session.id(), $.session.info()]));
      return transcriptPath ? { id, transcript: transcriptPath } : undefined;
    },
    // The full breakdown would send requests.
    usage: (withBreakdown) => retried(() => $.session.usage(withBreakdown ? { breakdown: 'summary' } : {})),
    agents: () => retried(() => $.agent.list()),
    async stopAgent(id) {
      const outcome = await retried(() => $.tool.call({ tool: 'TaskStop', task_id: id }));
      if (outcome.deny !== undefined) throw new Error(outcome.deny);
      return !outcome.isError;
    },
    tell: (agentId, text) =>
      retried(() => $.session.append({ agentId, message: { type: 'user', content: [{ type: 'text', text }] } })),
    toast: (text) => $.ui.toast(text, { timeoutMs: TOAST_MILLISECONDS }),
    log: (text) => $.ui.log(text),
    redraw: () => $.ui.invalidate('ui.render'),
    after: (milliseconds, run) => $.clock.after(milliseconds, run),
  };
}

export const register: Register = (on) => {
  let mod: Mod | undefined;
  let tickets = 0;
  /** Tab has put Claude Code's own focus on a button, so Enter is that button's. */
  let isTabbing = false;

  on('session.start', async ($, e, next) => {
    mod = new Mod(hostOf($));
    await mod.connect();
    mod.isBandOn = (await $.store.get('band')) !== 'off';
    await $.command.register({
      name: 'agent-tree',
      description: "Show this session's agents, costs, changes and limits",
      argumentHint: '[band]',
      immediate: true,
    });
    return next(e);
  });

  // After /clear or /resume the process goes on under another session.
  on('classic.SessionStart', async (_, e, next) => {
    await mod?.connect();
    return next(e);
  });

  on('session.measure', async (_, e, next) => {
    await mod?.relayUsage();
    return next(e);
  });

  on('turn.start', async (_, e, next) => {
    if (e.agentId) mod?.stopper.note(e.agentId, { isRunning: true });
    else {
      await mod?.connect();
      mod?.child.send({ type: 'turn', text: e.text.slice(0, TURN_TEXT).replace(/\p{Cs}/gu, '') });
    }
    return next(e);
  });

  on('turn.complete', (_, e, next) => {
    if (e.agentId) mod?.stopper.note(e.agentId, { isRunning: false });
    return next(e);
  });

  on('agent.spawn', async (_, e, next) => {
    if (!mod) return next(e);
    const { child, stopper } = mod;
    if (e.resume) {
      const order = stopper.orderOn(e.resume.agentId);
      if (order) return { deny: order.to_parent };
      child.send({ type: 'woken', agent: e.resume.agentId, by: e.parentAgentId ?? null });
      return next(e);
    }
    const ticket = tickets++;
    const denial = await child.askToSpawn(ticket, e.parentAgentId);
    if (denial) return { deny: denial };
    let agent: string | undefined;
    try {
      const started = await next(e);
      agent = started.agentId;
      const isUnreported = Boolean(e.workflow || e.isTeammate);
      if (agent) stopper.note(agent, { parent: e.parentAgentId, description: e.description, isUnreported });
      return started;
    } finally {
      child.send({ type: 'spawned', ticket, agent: agent ?? null });
    }
  });

  on('agent.report', { status: 'stopped' }, async (_, e, next) => {
    const [report, order] = [await next(e), mod?.stopper.orderOn(e.agentId)];
    return order && report.text !== undefined ? { text: `${order.to_parent}\n\n${report.text}`.trim() } : report;
  });

  on('command.run', { command: 'agent-tree' }, async ($, e) => {
    await mod?.connect();
    const argument = e.args.trim().toLowerCase();
    if (mod && /^band( +(on|off))?$/.test(argument)) {
      mod.isBandOn = argument === 'band' ? !mod.isBandOn : argument.endsWith('on');
      await $.store.set('band', mod.isBandOn ? 'on' : 'off');
      $.ui.invalidate('ui.render');
      return { text: `The band is ${mod.isBandOn ? 'on' : 'off'}.`, isTextDisplayOnly: true };
    }
    if (argument)
      return {
        text: 'Type /agent-tree for the pane, or /agent-tree band to turn the band off or on.',
        isTextDisplayOnly: true,
      };
    const opened = await $.ui.open({ id: PANE, title: 'Agent tree', focus: true, columns: 84, rows: 24 });
    return opened.isPlaced ? {} : { text: `The pane cannot be shown here: ${opened.reason}`, isTextDisplayOnly: true };
  });

  on('ui.close', { id: PANE }, (_, e, next) => {
    mod?.closePane();
    return next(e);
  });

  on('ui.render', { component: 'AbovePrompt' }, async ($, e, next) => {
    const band = e.props.hasSurvey
      ? undefined
      : mod?.drawBand($.ui.resolve(e), e.props.bodyColumns, await $.clock.now());
    return band ?? next(e);
  });

  on('ui.render', { component: 'Pane', requestId: PANE }, async ($, e, next) => {
    const rows = e.surface === 'terminal' ? e.props.scroll.bodyRows : PAGE_ROWS;
    return mod?.drawPane($.ui.resolve(e), e.props.bodyColumns, rows, await $.clock.now()) ?? next(e);
  });

  on('ui.key', { component: 'Pane', requestId: PANE }, (_, e, next) => {
    const [move, current] = [KEYS[e.key], mod];
    const isForButton = e.key === 'return' && isTabbing;
    isTabbing = e.key === 'tab' || isForButton;
    if (!current || !move || isForButton || e.ctrl || e.meta) return next(e);
    current.act(() => move(current.navigation));
    return {};
  });

  // The pane draws only the lines in view, so the wheel moves those. Keys that come in a burst arrive here too.
  on('ui.scroll', { requestId: PANE }, (_, e, next) => {
    const current = mod;
    if (!current || e.contentRows > e.bodyRows) return next(e);
    const isArrow = !e.pointer && Math.abs(e.by) === 1;
    current.act(() => (isArrow ? current.navigation.step(e.by > 0 ? 1 : -1) : current.navigation.scroll(e.by)));
    return {};
  });
};
