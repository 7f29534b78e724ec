// The timeline's scale. Long pauses are cut short, or an hour at lunch would leave no room for the work.

import { clock, day, shortClock } from '../format';
import { type Span, sum } from '../model';

const SHORTEST_PAUSE = 60_000;
/** In milliseconds. */
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400].map((s) => s * 1000);

/** Places times between 0 and 1. */
export class Scale {
  /** The stretches of time that are drawn to scale. A pause lies between each two. */
  readonly pieces: Span[];
  private readonly times: number[];
  private readonly places: number[] = [];

  /** `active` are the spans in which something happened. */
  constructor(active: Span[]) {
    const busy = merge(active, SHORTEST_PAUSE);
    this.pieces = merge(busy, lengthOf(busy) / 10);
    this.times = this.pieces.flat();
    const length = Math.max(1, lengthOf(this.pieces));
    const pause = length * Math.min(0.02, 0.25 / this.pieces.length);
    const whole = length + pause * (this.pieces.length - 1);
    let used = 0;
    for (const [start, end] of this.pieces) {
      this.places.push(used / whole, (used + end - start) / whole);
      used += end - start + pause;
    }
  }

  place = (time: number): number => interpolate(time, this.times, this.places);
  timeAt = (place: number): number => interpolate(place, this.places, this.times);
}

export interface Ruler {
  /** From 0 to 1 for the times in view. */
  place: (time: number) => number;
  ticks: { at: number; label: string }[];
  pauses: { at: number; width: number; length: number }[];
}

/** The part of a scale that is in view. `room` is how many labels fit side by side. */
export function rulerOf(scale: Scale, zoomed: Span | undefined, room: number): Ruler {
  const [from, to] = zoomed ? [scale.place(zoomed[0]), scale.place(zoomed[1])] : [0, 1];
  const place = (time: number) => (scale.place(time) - from) / (to - from || 1);
  const [first, last] = zoomed ?? [-Infinity, Infinity];
  const clipped = scale.pieces.map(([start, end]): Span => [Math.max(start, first), Math.min(end, last)]);
  const pieces = clipped.filter(([start, end]) => start <= end);
  const pauses = scale.pieces.slice(1).map(([end], before) => {
    const start = scale.pieces[before]?.[1] ?? end;
    return { at: place(start), width: place(end) - place(start), length: end - start };
  });
  return {
    place,
    ticks: ticksOf(pieces, place, room),
    pauses: pauses.filter(({ at, width }) => at < 1 && at + width > 0),
  };
}

function ticksOf(pieces: Span[], place: Ruler['place'], room: number): Ruler['ticks'] {
  const apart = Math.max(1, lengthOf(pieces)) / room;
  const step = TICKS.find((tick) => tick >= apart) ?? Math.ceil(apart);
  const round = pieces.flatMap(([start, end]) => {
    const count = Math.floor(end / step) - Math.ceil(start / step) + 1;
    return count > 0 ? Array.from({ length: count }, (_, n) => (Math.ceil(start / step) + n) * step) : [start];
  });
  const labelled = (times: number[], format: (time: number) => string) => {
    const ticks: Ruler['ticks'] = [];
    let lastDay = day(pieces[0]?.[0]);
    let free = 0;
    for (const time of times) {
      const isNewDay = day(time) !== lastDay;
      const width = (isNewDay ? 1.4 : 0.9) / room;
      const at = place(time);
      if (at < free || at > 1 - width / 2) continue;
      ticks.push({ at, label: isNewDay ? `${day(time)} ${shortClock(time)}` : format(time) });
      [lastDay, free] = [day(time), at + width];
    }
    return ticks;
  };
  const ticks = labelled(round, step < 60_000 ? clock : shortClock);
  if (ticks.length >= Math.min(3, Math.floor(room))) return ticks;
  // A narrow ruler holds too few round times, so it is divided evenly.
  const even = pieces.flatMap(([start, end]) =>
    Array.from({ length: Math.floor((end - start) / apart) + 1 }, (_, n) => start + n * apart),
  );
  return labelled(even, clock);
}

/** Maps a value along rising `from` to `to`, and stays within their ends. */
function interpolate(value: number, from: number[], to: number[]): number {
  const next = from.findIndex((point) => point > value);
  if (next <= 0) return to.at(next) ?? 0;
  const [[low = 0, high = 0], [start = 0, end = 0]] = [from.slice(next - 1, next + 1), to.slice(next - 1, next + 1)];
  return start + ((value - low) / (high - low)) * (end - start);
}

const lengthOf = (spans: Span[]) => sum(spans, ([start, end]) => end - start);

/** Joins those that lie no further apart than `gap`. */
function merge(spans: Span[], gap: number): Span[] {
  const merged: Span[] = [];
  for (const [start, end] of spans.toSorted((one, other) => one[0] - other[0])) {
    const last = merged.at(-1);
    if (last && start - last[1] <= gap) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}
