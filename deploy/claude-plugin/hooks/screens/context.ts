// What fills the context now, what the session's money went on, and the usage limits.

import { sourceName } from '../common/causes.ts';
import { duration, percent, tokens } from '../common/format.ts';
import type { ContextPart, Limit } from '../common/types.ts';
import { alarm, bar, limitColor } from '../marks.ts';
import { dim, fit, type Spans, spread } from '../text.ts';
import { cost, fact, type Line, line, paragraph, type Scene, type Screen, section } from './screen.ts';

const WINDOW_NAMES = { five_hour: 'Five hours', seven_day: 'Week' };

export function context(scene: Scene): Screen {
  const { limits, context: fill } = scene.band;
  const noLimits = 'No reading. Claude Code gives one with each response, and only on a subscription.';
  const lines = [
    ...section('In the context now', [...filling(scene), ...cache(scene)]),
    ...section('Memory files', parts(scene, fill.memory_files)),
    ...section("What caused this session's cost", causes(scene)),
    ...section(
      'Usage limits',
      limits.length ? limits.flatMap((one) => limit(scene, one)) : paragraph(scene, noLimits, { isDim: true }),
    ),
  ];
  return { title: 'Context', wantsBreakdown: true, lines: lines.slice(1) };
}

function gauge(scene: Scene, label: Spans, share: number, figure: string, color?: Parameters<typeof bar>[2]): Line {
  const right = [' ', ...bar(share, Math.floor(scene.width / 4), color), ...fit([percent(share)], 5, 'right')];
  return line(
    ...spread(label, [...right, ...fit([figure], 10 + scene.band.currency.symbol.length, 'right')], scene.width),
  );
}

function filling(scene: Scene): Line[] {
  const { tokens: used, window, parts: all } = scene.band.context;
  const whole =
    used === null || window === 0
      ? line(dim('Its size is known after the next response.'))
      : gauge(scene, ['Used', dim(` of ${tokens(window)}`)], used / window, tokens(used), alarm(used / window));
  return [whole, ...parts(scene, all), ...(all.length ? [line(dim("  The parts are Claude Code's estimates."))] : [])];
}

function parts(scene: Scene, all: ContextPart[]): Line[] {
  const window = scene.band.context.window || 1;
  return all.map((part) => gauge(scene, [`  ${part.name}`], part.tokens / window, tokens(part.tokens)));
}

function cache(scene: Scene): Line[] {
  const { cache_expires, recache_tokens } = scene.band.context;
  if (!cache_expires) return [];
  const left = Date.parse(cache_expires) - scene.now;
  const price = recache_tokens ? `; once cold, the next request writes ${tokens(recache_tokens)} tokens again` : '';
  return fact(scene, 'Cache', `${left > 0 ? `warm for ${duration(left)}` : 'cold'}${price}`);
}

/** The rows add up to the session's cost in the band. */
function causes(scene: Scene): Line[] {
  const session = scene.family.sessions.find(({ id }) => id === scene.band.session);
  if (!session || session.causes.length === 0) return [];
  const whole = session.cost_usd + session.unattributed_cost_usd;
  const row = (label: Spans, usd: number) => gauge(scene, label, usd / whole, cost(scene, usd));
  return [
    ...session.causes.map((part) => row([sourceName(part)], part.cost_usd)),
    ...(session.unattributed_cost_usd > 0 ? [row(['Unattributed'], session.unattributed_cost_usd)] : []),
    line(...spread([dim('In all')], [cost(scene, whole, session.incomplete)], scene.width)),
  ];
}

function limit(scene: Scene, one: Limit): Line[] {
  const until = (time: string) => duration(Date.parse(time) - scene.now);
  const pace = one.runs_out ? `At this pace it runs out in ${until(one.runs_out)}` : 'At this pace it lasts';
  const outlook = `  Resets in ${until(one.resets)}. ${one.used_ratio >= 1 ? 'It has run out' : pace}.`;
  return [
    gauge(scene, [WINDOW_NAMES[one.window]], one.used_ratio, '', limitColor(one)),
    ...paragraph(scene, outlook, one.runs_out ? { color: 'warning' } : { isDim: true }),
  ];
}
