// The session's totals, its turns, and what was installed and used.
import { counted, PRICE_BASES, tokens } from '../common/format.ts';
import { whyTooLow } from '../common/missing.ts';
import type { InstalledItem, Session } from '../common/types.ts';
import { colored, dim, fit, spread } from '../text.ts';
import { guardingSections } from './guarding.ts';
import { tokenFacts, turnRow } from './rows.ts';
import { cost, fact, type Line, line, paragraph, type Scene, type Screen, section, warning } from './screen.ts';

export function overview(scene: Scene): Screen {
  const { family, band } = scene;
  const session = family.sessions.find(({ id }) => id === band.session);
  const turns = family.turnsOf(band.session).reverse();
  const installed = scene.details?.installed;
  return {
    title: 'Overview',
    wants: { installed: true },
    wantsBreakdown: true,
    lines: [
      ...(session ? totals(scene, session, turns.length) : [line(dim('Nothing has happened in this session yet.'))]),
      ...guardingSections(scene),
      ...section(
        'Turns',
        turns.map((turn) => turnRow(scene, turn)),
      ),
      ...section('Installed agents', uses(scene, installed?.agents ?? [], 'run')),
      ...section('Skills', uses(scene, installed?.skills ?? [], 'use')),
      ...section('MCP servers', uses(scene, installed?.mcp_servers ?? [], 'call')),
    ],
  };
}

function totals(scene: Scene, { id, main, agents, ...session }: Session, turns: number): Line[] {
  const whole = scene.band.session_cost;
  const parts = [
    `main conversation ${cost(scene, main.cost_usd, main.incomplete)}`,
    `agents ${cost(scene, agents.cost_usd, agents.incomplete)}`,
    ...(session.unattributed_cost_usd > 0 ? [`unattributed ${cost(scene, session.unattributed_cost_usd)}`] : []),
    ...(session.lacks_side_calls ? ['side calls missing'] : []),
  ];
  const work = [
    counted(turns, 'turn'),
    `${counted(scene.family.agentsOf(id).length, 'agent')} (${session.running_agents} running)`,
    counted(main.calls + agents.calls, 'call'),
  ];
  const sum = (kind: keyof typeof main.tokens) => main.tokens[kind] + agents.tokens[kind];
  const all = {
    input: sum('input'),
    output: sum('output'),
    cache_read: sum('cache_read'),
    cache_write: sum('cache_write'),
  };
  const { code, rate } = scene.band.currency;
  return [
    ...fact(
      scene,
      'Cost',
      `${cost(scene, whole.cost_usd, whole.incomplete)} ${PRICE_BASES[scene.family.priceBasis]}: ${parts.join(', ')}`,
    ),
    ...fact(scene, 'Work', work.join(' · ')),
    ...tokenFacts(scene, { tokens: all }),
    ...(code === 'USD' ? [] : fact(scene, 'Currency', `1 USD = ${rate} ${code}`)),
    ...warning(scene, whole.incomplete ? whyTooLow([main, agents], scene.family.unpricedModels) : null),
  ];
}

/** The unused ones share a paragraph, since there can be hundreds. */
function uses(scene: Scene, items: InstalledItem[], noun: string): Line[] {
  const unused = items.filter((item) => item.uses === 0);
  const idleTokens = unused.reduce((sum, item) => sum + item.tokens, 0);
  const price = idleTokens > 0 ? ` (${tokens(idleTokens)} tokens in every request)` : '';
  const row = ({ name, uses }: InstalledItem) =>
    line(...spread([colored('success', '✓ '), name], fit([counted(uses, noun)], 12, 'right'), scene.width));
  const names = unused.map((item) => item.name).join(', ');
  return [
    ...items.filter((item) => item.uses > 0).map(row),
    ...paragraph(scene, names && `Not used${price}: ${names}`, { isDim: true }),
  ];
}
