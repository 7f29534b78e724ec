// The lines above the prompt.

import type { ThemeKey } from 'claude-code';
import { counted, duration, money, percent } from './common/format.ts';
import { ALLOW_MORE, haltText, shareUsed } from './common/guarding.ts';
import type { Band, Cost, Guarding } from './common/types.ts';
import { alarm, limitColor } from './marks.ts';
import { clip, colored, dim, plain, type Spans, totalWidth, widthOf } from './text.ts';

const WINDOW_LABELS = { five_hour: '5h', seven_day: 'week' };
const MINUTE = 60_000;

interface Wording {
  running(agents: number): string;
  session: string;
  context: string;
  separator: string;
  hint?: string;
}

const FULL: Wording = {
  running: (agents) => `${counted(agents, 'agent')} running`,
  session: 'session',
  context: 'context',
  separator: ' · ',
};
const SHORTEST: Wording = { running: (agents) => `●${agents}`, session: 'all', context: 'ctx', separator: ' ' };
const LONGER: Wording[] = [
  { ...FULL, hint: '  /agent-tree' },
  FULL,
  { ...FULL, running: (agents) => `${agents} running`, context: 'ctx' },
];

/** The figures, and under them a halt or the runaway signs. */
export function bandLines(band: Band, now: number, width: number): Spans[] {
  const hint = dim(band.guarding.can_allow ? `  ${ALLOW_MORE}: /agent-tree, a` : '');
  const alert = alertOf(band.guarding, width - totalWidth([hint]));
  return [figures(band, now, width), ...(alert ? [[...alert, hint]] : [])];
}

/** What most needs the user, within this width. */
export function alertOf({ halt, can_allow, signs }: Guarding, width: number): Spans | undefined {
  const line = (color: ThemeKey, text: string, end = '') => [
    colored(color, clip(plain(text), width - end.length)),
    dim(end),
  ];
  if (halt) return line('error', `■ ${haltText(halt)}`);
  if (can_allow) return line('error', '■ A budget has stopped the agents.');
  const [sign, ...others] = signs;
  if (!sign) return undefined;
  const end = others.length > 0 ? ` (and ${others.length} more)` : '';
  // The figure stands late in the sentence, where a narrow line would lose it.
  const fits = widthOf(sign.text) + 2 + end.length <= width;
  return line('warning', `⚠ ${fits ? sign.text : `${sign.label}: ${sign.text}`}`, end);
}

/** Takes shorter words before it lets the line be cut. */
function figures(band: Band, now: number, width: number): Spans {
  const line = (wording: Wording) => [...joined(parts(band, now, wording), wording.separator), dim(wording.hint ?? '')];
  return line(LONGER.find((wording) => totalWidth(line(wording)) <= width) ?? SHORTEST);
}

const joined = (all: Spans[], separator: string): Spans =>
  all.flatMap((part, index) => (index ? [dim(separator), ...part] : part));

function parts(band: Band, now: number, wording: Wording): Spans[] {
  const cost = ({ cost_usd, incomplete }: Cost) => money(band.currency, cost_usd, incomplete);
  const running = wording.running(band.running_agents);
  const all: Spans[] = [
    [band.running_agents > 0 ? colored('claude', running) : dim(running)],
    [dim('turn '), cost(band.turn)],
    [dim(`${wording.session} `), cost(band.session_cost)],
  ];
  if (band.guarding.budgets.length > 0) {
    const share = Math.max(...band.guarding.budgets.map(shareUsed));
    all.push([dim('budget '), { text: percent(share), color: alarm(share) }]);
  }
  const { tokens, window, cache_expires } = band.context;
  if (tokens !== null && window > 0) {
    all.push([dim(`${wording.context} `), { text: percent(tokens / window), color: alarm(tokens / window) }]);
  }
  for (const limit of band.limits) {
    all.push([dim(`${WINDOW_LABELS[limit.window]} `), { text: percent(limit.used_ratio), color: limitColor(limit) }]);
  }
  if (cache_expires) all.push([dim('cache '), ...warmth(Date.parse(cache_expires) - now)]);
  return all;
}

/** Whole minutes until the last, so that an idle session is seldom drawn again. */
function warmth(left: number): Spans {
  if (left <= 0) return [dim('cold')];
  return [left > MINUTE ? `${Math.ceil(left / MINUTE)}m` : colored('warning', duration(left))];
}
