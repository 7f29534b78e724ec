// A turn or a round in detail, call by call.

import { counted, tokens } from '../common/format.ts';
import { ABSENT, absentWorkflowText } from '../common/missing.ts';
import type { Call, Round, ToolCall, Turn } from '../common/types.ts';
import { elapsed, statusMark, statusWord } from '../marks.ts';
import { bold, colored, dim, type Span, spread } from '../text.ts';
import { absentFacts, agentLabel, costCell, costFacts, endingLines, roundRow, tokenFacts } from './rows.ts';
import {
  fact,
  gone,
  type Line,
  line,
  paragraph,
  READING,
  type Scene,
  type Screen,
  section,
  shortened,
  spansOf,
  warning,
} from './screen.ts';
import { diff } from './tool.ts';

const CALLS_PER_PAGE = 30;
const [TEXT_LINES, DIFF_LINES] = [3, 8];

export function workScreen(scene: Scene, id: string, firstCall?: number): Screen {
  const rounds = scene.family.rounds();
  const [turn, own] = [scene.family.turns.get(id), rounds.find(({ round }) => round.id === id)];
  const work = turn ?? own?.round;
  if (!work) return gone('turn or round');
  const first = firstCall ?? Math.max(0, work.calls - CALLS_PER_PAGE);
  const details = scene.details?.works[id];
  const page = (label: string, from: number): Line => ({
    spans: [colored('suggestion', label)],
    opens: { screen: 'work', id, firstCall: from },
  });
  const later = work.calls - first - CALLS_PER_PAGE;
  const calls = [
    ...(first > 0 ? [page(`↑ ${counted(first, 'earlier call')}`, Math.max(0, first - CALLS_PER_PAGE))] : []),
    ...(details?.calls.flatMap((call) =>
      callLines(scene, call, call.number === work.calls ? details.answer : null),
    ) ?? [READING]),
    ...(later > 0 ? [page(`↓ ${counted(later, 'later call')}`, first + CALLS_PER_PAGE)] : []),
  ];
  const started = rounds.filter(({ round }) => round.parent === id);
  const tools = details?.calls.flatMap((call) => call.tools) ?? [];
  return {
    title: own ? `Round ${work.number}` : `Turn ${work.number}`,
    agent: own?.agent.id,
    wants: {
      works: [{ id, first_call: first, calls: CALLS_PER_PAGE }],
      tool_calls: tools.filter(hasMoreToShow).map((tool) => tool.id),
    },
    lines: [
      ...(own ? [{ spans: agentLabel(scene, own.agent), opens: { screen: 'agent', id: own.agent.id } } as const] : []),
      ...figures(scene, work, Boolean(own?.agent.absent)),
      ...work.absent_workflows.flatMap((workflow) => warning(scene, absentWorkflowText(workflow))),
      ...warning(scene, details?.missing),
      ...section(own ? 'Task' : 'Prompt', paragraph(scene, details?.opening)),
      ...section(
        'Started',
        started.map((one) => roundRow(scene, one, agentLabel(scene, one.agent))),
      ),
      ...section('Calls', calls),
      ...section('Answer', paragraph(scene, details?.answer)),
    ],
  };
}

/** An edit has a diff, and a failed command an exit code. */
const hasMoreToShow = (tool: ToolCall): boolean =>
  tool.outcome === 'error' || (tool.is_about_file && tool.name !== 'Read');

function figures(scene: Scene, work: Turn | Round, isAbsent: boolean): Line[] {
  const about = [elapsed(work, scene.now), `begun by a ${work.trigger}`, work.model].filter(Boolean).join(' · ');
  const context = `the last with ${tokens(work.context_tokens)} tokens of context`;
  const head = [line(statusMark(work.status), statusWord(work), dim(`  ${about}`)), ...endingLines(scene, work)];
  if (isAbsent) return [...head, ...warning(scene, ABSENT), ...absentFacts(scene, work)];
  return [
    ...head,
    ...costFacts(scene, work),
    ...fact(scene, 'Calls', `${work.calls}, ${context} · ${counted(work.tool_calls, 'tool call')}`),
    ...tokenFacts(scene, work),
  ];
}

/** A text that is the answer is shown below the calls, and not here. */
function callLines(scene: Scene, call: Call, answer: string | null): Line[] {
  const label = dim(`${call.number}. ${call.compaction ? 'compaction · ' : ''}${tokens(call.tokens.output)} out`);
  const text = call.text === answer ? [] : paragraph({ ...scene, width: scene.width - 2 }, call.text);
  const indented = (one: Line): Line => ({ ...one, spans: ['  ', ...spansOf(one)] });
  return [
    line(...spread([label], costCell(scene, call.cost_usd, call.incomplete), scene.width)),
    ...[...shortened(text, TEXT_LINES), ...call.tools.flatMap((tool) => toolLines(scene, tool))].map(indented),
  ];
}

function toolLines(scene: Scene, tool: ToolCall): Line[] {
  const details = scene.details?.tool_calls[tool.id];
  const failure = colored('error', details?.exit_code ? ` exit ${details.exit_code}` : ' failed');
  const error = tool.cancellation ? colored('warning', ` ${tool.cancellation}`) : failure;
  const outcomes: Record<string, Span> = { ok: dim(` ${elapsed(tool, scene.now)}`), error };
  const ending = tool.outcome === 'ok' ? 'completed' : tool.cancellation ? 'stopped' : 'failed';
  const mark = statusMark(tool.outcome === null ? 'running' : ending);
  const spans = spread([mark, bold(tool.name), ` ${tool.gist}`], [outcomes[tool.outcome ?? ''] ?? ''], scene.width - 2);
  const changes = tool.outcome === 'ok' && details ? diff({ ...scene, width: scene.width - 2 }, details.hunks) : [];
  return [{ spans, opens: { screen: 'tool', id: tool.id, name: tool.name } }, ...shortened(changes, DIFF_LINES)];
}
