// The words for a tool call that did not run to its end, and for a message that names no known recipient.
import type { Cancellation } from './types.ts';

export const CANCELLATIONS: Record<Cancellation, string> = {
  refused: 'The user refused it.',
  denied: 'A permission rule or a hook denied it, so it did not run.',
  interrupted: 'It was interrupted, and may have run in part.',
};

/** A broadcast has no address. */
export const addressee = (address: string | null): string => (address === null ? 'everyone' : `“${address}”`);
