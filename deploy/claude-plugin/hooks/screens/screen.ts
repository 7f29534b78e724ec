// What every screen of the pane is made of.

import { money } from '../common/format.ts';
import type { Band, Details, Wanted } from '../common/types.ts';
import type { FamilyState } from '../family.ts';
import { bold, colored, dim, type Span, type Spans, wrap } from '../text.ts';

export type Filter = 'all' | 'running' | 'failed';
export type Layout = 'tree' | 'timeline' | 'messages';
export type Tab = 'overview' | 'agents' | 'changes' | 'context';

export type Route =
  | { screen: Tab }
  | { screen: 'agent'; id: string }
  /** A turn or a round. Without `firstCall` it shows the latest calls. */
  | { screen: 'work'; id: string; firstCall?: number }
  | { screen: 'tool'; id: string; name: string }
  | { screen: 'file'; path: string };

/** All that a screen is drawn from. */
export interface Scene {
  band: Band;
  family: FamilyState;
  details?: Details;
  filter: Filter;
  layout: Layout;
  width: number;
  /** How many lines are in view. */
  height: number;
  now: number;
}

export interface Line {
  /** In a list that can be long it is a function, which is called only while the line is in view. */
  spans: Spans | (() => Spans);
  /** The turn or message whose first words it shows. They are read only while the line is in view. */
  excerpt?: string;
  /** Where Enter or a click leads. */
  opens?: Route;
  /** Tells lines with the same `opens` apart, so that the selection stays on its line as others come and go. */
  id?: string;
  /** The agent that "Stop now" is about while the line is selected. */
  agent?: string;
}

export interface Screen {
  /** Its name in the breadcrumb. */
  title: string;
  lines: Line[];
  wants?: Partial<Wanted>;
  /** It needs Claude Code's estimates of what fills the context. */
  wantsBreakdown?: boolean;
  /** The agent that "Stop now" is about unless a line names another. */
  agent?: string;
}

export const line = (...spans: Spans): Line => ({ spans });

export const spansOf = ({ spans }: Line): Spans => (typeof spans === 'function' ? spans() : spans);

export const heading = (text: string): Line[] => [line(), line(bold(text))];

/** A heading with its lines, or nothing if there are none. */
export const section = (title: string, lines: Line[]): Line[] => (lines.length ? [...heading(title), ...lines] : []);

export const cost = (scene: Scene, usd: number, isTooLow = false): string => money(scene.band.currency, usd, isTooLow);

export function paragraph(scene: Scene, text: string | null | undefined, style: Omit<Span, 'text'> = {}): Line[] {
  return text ? wrap(text, scene.width).map((part) => line({ ...style, text: part })) : [];
}

export function shortened(lines: Line[], most: number, rest: Omit<Line, 'spans'> = {}): Line[] {
  if (lines.length <= most + 1) return lines;
  return [...lines.slice(0, most), { ...rest, spans: [dim(`… ${lines.length - most} more lines`)] }];
}

const LABEL_WIDTH = 11;

/** A label, and a value that wraps beside it. */
export function fact(scene: Scene, label: string, value: string): Line[] {
  const parts = wrap(value, scene.width - LABEL_WIDTH);
  return parts.map((part, index) => line(dim((index ? '' : label).padEnd(LABEL_WIDTH)), part));
}

export const warning = (scene: Scene, text: string | null | undefined): Line[] =>
  paragraph(scene, text, { color: 'warning' });

export const READING: Line = line(dim('Reading…'));

export const gone = (what: string): Screen => ({
  title: what,
  lines: [line(colored('warning', `This ${what} is no longer in the session.`))],
});
