// The session's halt, runaway signs and budgets.

import { budgetName, budgetUse, haltText, STAND_IN, shareUsed } from '../common/guarding.ts';
import type { BudgetUse, RunawaySign } from '../common/types.ts';
import { alarm, bar } from '../marks.ts';
import { fit, spread } from '../text.ts';
import { type Line, line, paragraph, type Scene, section, warning } from './screen.ts';

export function guardingSections(scene: Scene): Line[] {
  const { halt, signs, budgets, stand_in } = scene.band.guarding;
  const note = paragraph(scene, stand_in && budgets.length > 0 ? STAND_IN : null, { isDim: true });
  return [
    ...section('Halt', paragraph(scene, halt && haltText(halt), { color: 'error' })),
    ...section(
      'Runaway signs',
      signs.flatMap((sign) => signLines(scene, sign)),
    ),
    ...section('Budgets', [...budgets.map((budget) => budgetLine(scene, budget)), ...note]),
  ];
}

export const signsOf = (scene: Scene, agent: string): RunawaySign[] =>
  scene.band.guarding.signs.filter((sign) => sign.agent === agent);

/** Its first line leads to the agent. */
function signLines(scene: Scene, { id, agent, text }: RunawaySign): Line[] {
  const lines = warning(scene, text);
  return lines.map((one, index) =>
    index || !agent ? one : { ...one, id, agent, opens: { screen: 'agent', id: agent } },
  );
}

function budgetLine(scene: Scene, budget: BudgetUse): Line {
  const share = shareUsed(budget);
  const figures = fit([budgetUse(scene.band.currency, budget)], 20, 'right');
  return line(
    ...spread(
      [budgetName(budget)],
      [' ', ...bar(share, Math.floor(scene.width / 4), alarm(share)), ...figures],
      scene.width,
    ),
  );
}
