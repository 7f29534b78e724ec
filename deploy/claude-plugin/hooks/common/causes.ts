// The words for what a cost paid for. docs/causes.md has the method.
import { duration } from './format.ts';
import type { CacheMiss, Cause, MissReason } from './types.ts';

/** In the order in which the charts stack them, from the bottom. */
export const CAUSES: Record<Cause | 'unattributed', { name: string; hint: string }> = {
  setup: { name: 'Setup', hint: 'The system prompt, tool definitions, CLAUDE.md and the first prompt, in every call' },
  compaction: { name: 'Compaction', hint: 'Compacting the conversation, and reading its summary again' },
  prompts: { name: 'Prompts', hint: 'Later prompts and messages' },
  reminders: { name: 'Reminders', hint: "What Claude Code adds: attachments, hook output and skills' text" },
  answers: { name: 'Earlier answers', hint: "The conversation's own responses, read again" },
  tools: { name: 'Tool results', hint: 'Each result is read again by every later call' },
  output: { name: 'Output', hint: 'Writing the responses, thinking included' },
  fees: { name: 'Fees', hint: 'Web searches and advisors' },
  cache_miss: { name: 'Cache misses', hint: 'What tokens that had been cached cost beyond the cache-read rate' },
  unknown: { name: 'Unknown', hint: 'History that an older release stored, and whose transcript is gone' },
  unattributed: { name: 'Unattributed', hint: "What Claude Code's own totals hold beyond the transcripts' calls" },
};

export type CauseName = keyof typeof CAUSES;
export const CAUSE_ORDER = Object.keys(CAUSES) as CauseName[];

export const MISS_REASONS: Record<MissReason, string> = {
  idle: 'the cache had expired',
  model: 'the model changed',
  tools: 'the tool definitions changed',
  system: 'the system prompt changed',
  messages: 'earlier messages changed',
  changed: 'something in the context changed',
};

const SHORT_REASONS: Record<MissReason, string> = {
  idle: 'idle',
  model: 'new model',
  tools: 'new tools',
  system: 'system prompt',
  messages: 'messages',
  changed: 'other change',
};

export function sourceName({ cause, detail }: { cause: CauseName; detail?: string | null }): string {
  if (!detail) return CAUSES[cause].name;
  if (cause === 'tools') return `${detail} results`;
  return `${CAUSES[cause].name} (${SHORT_REASONS[detail as MissReason] ?? detail})`;
}

export const missName = (miss: CacheMiss): string =>
  miss.reason === 'idle'
    ? `Cache miss after ${duration(miss.idle_seconds * 1000)} idle`
    : `Cache miss: ${MISS_REASONS[miss.reason]}`;
