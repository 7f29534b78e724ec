// One tool call: its input, the diff of an edit, and its outcome.
import { CANCELLATIONS } from '../common/tools.ts';
import type { Hunk } from '../common/types.ts';
import { dim, wrap } from '../text.ts';
import { type Line, line, paragraph, READING, type Scene, type Screen, section, warning } from './screen.ts';

export function toolScreen(scene: Scene, id: string, name: string): Screen {
  const details = scene.details?.tool_calls[id];
  const screen = { title: name, wants: { tool_calls: [id] } };
  if (!details) return { ...screen, lines: [READING] };
  const failure = details.exit_code === null ? '' : ` (exit code ${details.exit_code})`;
  const silence = details.cancellation || details.message ? null : 'It printed nothing.';
  const output = details.output === null ? 'It has no result yet.' : details.output || silence;
  const lines = [
    ...(details.cancellation ? [line(), ...warning(scene, CANCELLATIONS[details.cancellation])] : []),
    ...section('The user said', paragraph(scene, details.user_said)),
    ...section('Command', paragraph(scene, details.command)),
    ...section('Message', paragraph(scene, details.message)),
    ...section(
      'Input',
      details.fields.flatMap(({ name, value }) => paragraph(scene, `${name}: ${value}`)),
    ),
    ...section(details.outcome === 'error' ? 'Changes that were not made' : 'Changes', diff(scene, details.hunks)),
    ...warning(
      scene,
      details.removed_lines_unknown ? 'It wrote over a file whose old lines are in no transcript.' : null,
    ),
    ...section(`Result${failure}`, paragraph(scene, output, failure ? { color: 'error' } : {})),
    ...warning(scene, details.missing),
  ];
  return { ...screen, lines: lines.slice(1) };
}

export function diff(scene: Scene, hunks: Hunk[]): Line[] {
  const changed = (text: string): Line[] => {
    const sign = text.slice(0, 1);
    const style =
      sign === '+' ? ({ color: 'success' } as const) : sign === '-' ? ({ color: 'error' } as const) : { isDim: true };
    return wrap(text.slice(1), scene.width - 2).map((part, index) =>
      line({ ...style, text: `${index ? ' ' : sign} ${part}` }),
    );
  };
  const place = ({ new_start }: Hunk, index: number): Line[] =>
    new_start === null && index === 0 ? [] : [line(dim(new_start === null ? '@@' : `@@ line ${new_start}`))];
  return hunks.flatMap((hunk, index) => [...place(hunk, index), ...hunk.lines.flatMap(changed)]);
}
