// The words for what a figure leaves out.
import { counted, duration, TOO_LOW } from './format.ts';
import type { AbsentWorkflow, Figures } from './types.ts';

export const ABSENT =
  "This agent's transcript is absent, so its calls and their cost are not known. What is shown comes from its parent's transcript.";

export const SIDE_CALLS =
  "Claude Code's own small calls are in no transcript, so the real cost is higher. It counts them when a session is left, from 2.1.291 on.";

type Counts = Pick<
  Figures,
  'unpriced_tokens' | 'partial_calls' | 'underpriced_calls' | 'missing_calls' | 'absent_rounds'
>;

/** Says why the sum of these figures is marked as too low, if it is. `models` are those without a price. */
export function whyTooLow(all: Counts[], models: string[] = []): string | undefined {
  const reason = (name: keyof Counts, words: (count: number) => string) => {
    const count = all.reduce((sum, figures) => sum + figures[name], 0);
    return count > 0 ? [words(count)] : [];
  };
  const named = models.length > 0 ? ` (${models.join(', ')}; give one under [prices] in the config file)` : '';
  const reasons = [
    ...reason('unpriced_tokens', (count) => `${counted(count, 'token')} without a price${named}`),
    ...reason(
      'partial_calls',
      (count) => `the final usage of ${counted(count, 'call')}, which never reached the transcript`,
    ),
    ...reason('underpriced_calls', (count) => `a surcharge that ${counted(count, 'call')} may have had`),
    ...reason('missing_calls', (count) => `at least ${counted(count, 'call')} that no transcript holds`),
    ...reason('absent_rounds', (count) => `${counted(count, 'round')} of agents whose transcripts are absent`),
  ];
  if (reasons.length === 0) return undefined;
  return `A cost with ${TOO_LOW} is too low. It leaves out ${reasons.join(', and ')}.`;
}

export function absentWorkflowText({ name, agents, outcome }: AbsentWorkflow): string {
  const started = agents === null ? 'agents' : counted(agents, 'agent');
  const ending = outcome ? ` (${outcome})` : '';
  return `The workflow ${name}${ending} started ${started} of which no file is here. Their work and cost are not known.`;
}

/** Of work whose end may be unknown. `milliseconds` then reach only to the last that was heard of it. */
export function timeTaken(milliseconds: number, isEndUnknown: boolean): string {
  if (!isEndUnknown) return duration(milliseconds);
  return milliseconds < 1000 ? '?' : `≥${duration(milliseconds)}`;
}
