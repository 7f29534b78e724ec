// The words for work that did not simply complete.

interface Ended {
  status: string;
  main_status?: string;
  at_turn_limit: boolean;
  end_unknown?: boolean;
}

const ENDINGS: Record<string, string> = {
  failed: 'It ended in an error.',
  stopped: 'It was stopped or interrupted.',
  abandoned: 'It has no ending: its process is gone, or it has long been silent.',
};

const AT_TURN_LIMIT = 'It reached its turn limit, so its work may be unfinished.';

/** A turn goes by its main conversation alone. */
export function endingOf(work: Ended): string | undefined {
  if (isEndUnknown(work)) return 'When it ended is not known: no transcript here says so.';
  return work.at_turn_limit ? AT_TURN_LIMIT : ENDINGS[work.main_status ?? work.status];
}

/** Work that is running has no end to know. */
export const isEndUnknown = (work: Ended): boolean => Boolean(work.end_unknown) && work.status !== 'running';
