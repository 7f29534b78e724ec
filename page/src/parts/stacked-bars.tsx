// A chart of stacked bars. It draws one path for each layer, so that hundreds of bars stay cheap.

import { CAUSE_ORDER, type CauseName } from '@common/causes';
import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { sum } from '../model';

/** A few bars are no wider than if there were this many. */
const FEWEST_PLACES = 7;
/** Up to this many bars stand apart. */
const MOST_SPACED = 100;
const SHADES = 3;
const KEY_STEPS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10 };

export interface Layer {
  cause: CauseName;
  detail?: string | null;
  size: number;
}

interface Props<L> {
  /** What choosing a bar chooses, such as "Call". */
  label: string;
  bars: L[][];
  selected: number;
  onSelect: (bar: number, layer?: L) => void;
  format: (size: number) => string;
  describe: (bar: number, layer?: L) => string;
  /** The words under the first and the last bar. */
  ends: [string, string];
  /** Draws marks over the chart. `left` gives the middle of a bar. */
  marks?: (left: (bar: number) => string) => ComponentChildren;
}

export function StackedBars<L extends Layer>(props: Props<L>) {
  const { bars, selected, onSelect, describe } = props;
  const { stacks, top, paths } = useMemo(() => stack(bars), [bars]);
  const [pointed, setPointed] = useState<{ bar: number; layer?: L }>();
  const places = Math.max(FEWEST_PLACES, bars.length);
  const percent = (place: number) => `${(place / places) * 100}%`;

  const at = ({ currentTarget, clientX, clientY }: MouseEvent) => {
    const box = (currentTarget as Element).getBoundingClientRect();
    const bar = Math.max(0, Math.min(bars.length - 1, Math.floor(((clientX - box.left) / box.width) * places)));
    const height = ((box.bottom - clientY) / box.height) * top;
    return { bar, layer: stacks[bar]?.find(({ layer, base }) => height < base + layer.size)?.layer };
  };
  const step = (event: KeyboardEvent) => {
    const wanted = { Home: 0, End: bars.length - 1 }[event.key] ?? selected + (KEY_STEPS[event.key] ?? Number.NaN);
    if (Number.isNaN(wanted)) return;
    event.preventDefault();
    onSelect(Math.max(0, Math.min(bars.length - 1, wanted)));
  };
  return (
    <figure class="stacked">
      <figcaption class="muted">
        <span>{props.format(top)}</span>
        <span>{pointed && pointed.bar < bars.length && describe(pointed.bar, pointed.layer)}</span>
      </figcaption>
      <div
        class="plot"
        role="slider"
        tabIndex={0}
        aria-label={props.label}
        aria-valuemin={1}
        aria-valuemax={bars.length}
        aria-valuenow={selected + 1}
        aria-valuetext={describe(selected)}
        onKeyDown={step}
        onPointerMove={(event) => setPointed(at(event))}
        onPointerLeave={() => setPointed(undefined)}
        onClick={(event) => onSelect(at(event).bar, at(event).layer)}
      >
        <i class="chosen" style={{ left: percent(selected), width: percent(1) }} />
        <svg viewBox={`0 -1 ${places} 1`} preserveAspectRatio="none" aria-hidden="true">
          {paths.map(({ key, colour, path }) => (
            <path key={key} d={path} class={colour} />
          ))}
        </svg>
        {props.marks?.((bar) => percent(bar + 0.5))}
      </div>
      <p class="ends muted" style={{ width: percent(bars.length) }}>
        <span>{props.ends[0]}</span>
        {bars.length > 1 && <span>{props.ends[1]}</span>}
      </p>
    </figure>
  );
}

export const keyOf = ({ cause, detail }: Omit<Layer, 'size'>): string => `${cause}/${detail ?? ''}`;

/** Each kind of layer's classes, by its key, from the bottom up. Those of one cause go by size, and differ in shade. */
export function coloursOf(bars: Layer[][]): Map<string, string> {
  const byCause = Map.groupBy(bars.flat(), (layer) => layer.cause);
  const total = (layers: Layer[]) => sum(layers, (layer) => layer.size);
  return new Map(
    CAUSE_ORDER.flatMap((cause) =>
      [...Map.groupBy(byCause.get(cause) ?? [], keyOf)]
        .sort(([, one], [, other]) => total(other) - total(one))
        .map(([key], place) => [key, `cause-${cause} shade-${place % SHADES}`] as const),
    ),
  );
}

/** Layers lie in the same order in every bar. */
function stack<L extends Layer>(bars: L[][]) {
  const paths = new Map([...coloursOf(bars)].map(([key, colour], place) => [key, { key, colour, place, path: '' }]));
  const placeOf = (layer: L) => paths.get(keyOf(layer))?.place ?? 0;
  const top = Math.max(...bars.map((bar) => sum(bar, (layer) => layer.size))) || 1;
  const gap = bars.length > MOST_SPACED ? 0 : 0.08;
  const stacks = bars.map((bar, place) => {
    let height = 0;
    return bar
      .toSorted((one, other) => placeOf(one) - placeOf(other))
      .map((layer) => {
        const [base, drawn] = [height, paths.get(keyOf(layer))];
        height += layer.size;
        const [low, high] = [base, height].map((size) => (-size / top).toFixed(4));
        if (drawn) drawn.path += `M${place + gap} ${low}V${high}H${place + 1 - gap}V${low}z`;
        return { layer, base };
      });
  });
  return { stacks, top, paths: [...paths.values()] };
}
