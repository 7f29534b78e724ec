// Styled text that fits a terminal's cells.
import type { ThemeKey } from 'claude-code';

export interface Span {
  text: string;
  color?: ThemeKey;
  isDim?: boolean;
  isBold?: boolean;
}

export type Spans = (Span | string)[];

export const dim = (text: string): Span => ({ text, isDim: true });
export const bold = (text: string): Span => ({ text, isBold: true });
export const colored = (color: ThemeKey, text: string): Span => ({ text, color });

/** Control characters and direction overrides could steer the terminal. A lone surrogate would be refused. */
const STEERING = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
const WIDE = /[\p{sc=Han}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/u;
const ASCII = /^[ -~]*$/;

/** All text from a transcript passes through here before it is drawn. */
export const plain = (text: string): string => text.replace(STEERING, (found) => (/\s/.test(found) ? ' ' : '\ufffd'));

const cells = (character: string): number => (ZERO_WIDTH.test(character) ? 0 : WIDE.test(character) ? 2 : 1);

export const widthOf = (text: string): number =>
  ASCII.test(text) ? text.length : [...text].reduce((sum, character) => sum + cells(character), 0);

/** The longest start of the text that fits. */
function head(text: string, width: number): string {
  let [room, end] = [width, 0];
  for (const character of text) {
    room -= character < '\x7f' ? 1 : cells(character);
    if (room < 0) break;
    end += character.length;
  }
  return text.slice(0, end);
}

export const clip = (text: string, width: number): string =>
  head(text, width) === text ? text : `${head(text, width - 1)}${width > 0 ? '…' : ''}`;

const spanOf = (part: Span | string): Span => (typeof part === 'string' ? { text: part } : part);

export const totalWidth = (spans: Spans): number => spans.reduce((sum, part) => sum + widthOf(spanOf(part).text), 0);

/** Cut or padded to exactly this width, and made safe. */
export function fit(spans: Spans, width: number, side: 'left' | 'right' = 'left'): Span[] {
  let room = Math.max(0, width);
  const kept = spans.map(spanOf).map((span) => {
    const text = clip(plain(span.text), room);
    room -= widthOf(text);
    return { ...span, text };
  });
  const padding = { text: ' '.repeat(room) };
  return (side === 'left' ? [...kept, padding] : [padding, ...kept]).filter((span) => span.text);
}

/** The right part is kept whole, and the left one gets the rest. */
export const spread = (left: Spans, right: Spans, width: number): Spans => [
  ...fit(left, width - totalWidth(right)),
  ...right,
];

/** Breaks at spaces where it can. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const paragraph of text.split(/\r?\n/)) {
    let rest = plain(paragraph.replaceAll('\t', '    '));
    do {
      const fitting = head(rest, Math.max(2, width));
      const space = fitting.length < rest.length ? fitting.lastIndexOf(' ') : -1;
      const end = space > fitting.length / 2 ? space + 1 : fitting.length;
      lines.push(rest.slice(0, end));
      rest = rest.slice(end);
    } while (rest);
  }
  return lines;
}
