// The line above the prompt.
import { alarm, counted, duration, limitColor, money, percent } from './format.ts';
import type { Band, Cost } from './protocol.ts';
import { colored, dim, type Spans, totalWidth } from './text.ts';

const WINDOW_LABELS = { five_hour: '5h', seven_day: 'week' };
const MINUTE = 60_000;

/** Takes shorter words before it lets the line be cut. */
export function bandLine(band: Band, now: number, width: number): Spans {
  const full = joined(parts(band, now, false));
  const hint = dim('  /agent-tree');
  if (totalWidth([...full, hint]) <= width) return [...full, hint];
  return totalWidth(full) <= width ? full : joined(parts(band, now, true), ' ');
}

const joined = (all: Spans[], separator = ' · '): Spans =>
  all.flatMap((part, index) => (index ? [dim(separator), ...part] : part));

function parts(band: Band, now: number, isShort: boolean): Spans[] {
  const cost = ({ cost_usd, incomplete }: Cost) => money(band.currency, cost_usd, incomplete);
  const running = isShort ? `●${band.running_agents}` : `${counted(band.running_agents, 'agent')} running`;
  const all: Spans[] = [
    [band.running_agents > 0 ? colored('claude', running) : dim(running)],
    [dim('turn '), cost(band.turn)],
    [dim(isShort ? 'all ' : 'session '), cost(band.session_cost)],
  ];
  const { tokens, window, cache_expires } = band.context;
  if (tokens !== null && window > 0) {
    all.push([dim(isShort ? 'ctx ' : 'context '), { text: percent(tokens / window), color: alarm(tokens / window) }]);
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
