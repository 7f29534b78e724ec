// All work on one ruler: the main conversation on top, and under it a lane for each agent with a bar for each round.

import { isEndUnknown } from '@common/endings';
import { duration, exact } from '@common/format';
import { useMemo } from 'preact/hooks';
import { useHere, useNow } from '../context';
import { clock, date, money } from '../format';
import { type Agent, endOf, ownStatus, type Span, type Work } from '../model';
import { FullScreen } from '../parts/full-screen';
import { Icon, IconButton, Mark } from '../parts/icons';
import { labelOf, TURNS } from '../trail';
import type { Focus } from './board';
import { useLanes } from './lanes';
import type { Outline } from './outline';
import { rulerOf, Scale } from './ruler';
import { useTimeZoom } from './time-zoom';

/** So many are drawn on either side of those in view. */
const SPARE_LANES = 20;
/** In pixels. */
const LABEL = 64;
const CAPTION = { letter: 6.7, padding: 7 };

export function Timeline({ outline, focus }: { outline: Outline; focus: Focus }) {
  const { session, trail, via, direct } = useHere();
  const now = useNow(session.main.busy || session.agents.some((agent) => agent.busy));
  const { scope, selected } = focus;
  const inScope = (work: Work) => !scope || scope.has(work);

  const lanes = useMemo(
    () =>
      outline.below(session.main).flatMap(({ item, depth }) => {
        const rounds = item.kind === 'agent' ? item.rounds.filter((round) => !scope || scope.has(round)) : [];
        return rounds[0]
          ? { agent: rounds[0].agent, depth: depth - Number(Boolean(rounds[0].agent.phase)), rounds }
          : [];
      }),
    [outline, session, scope],
  );
  const place = trail.findLast((step) => step.kind === 'turn' || step.kind === 'workflow');
  const subject = place ? direct(place) : '';
  const ids = useMemo(() => lanes.map((lane) => lane.agent.id), [lanes]);
  const view = useLanes(ids, subject, { selected: selected?.id, pointed: focus.lit });
  const stretches = (work: Work): Span[] => {
    const own: Span[] = work.stretches.length > 0 ? work.stretches : [[work.start, work.end]];
    return own.map(([start, end], index) => [
      start,
      index === own.length - 1 && ownStatus(work) === 'running' ? endOf(work, now) : end,
    ]);
  };
  const mainBars = session.main.turns
    .filter(inScope)
    .flatMap((turn) => stretches(turn).map((span, index) => ({ turn, span, isFirst: index === 0 })));
  const works = [...session.main.turns.filter(inScope), ...lanes.flatMap((lane) => lane.rounds)];
  const scale = new Scale(works.flatMap((work) => activityOf(work, now)));
  const zoom = useTimeZoom(scale, subject);
  const ruler = rulerOf(scale, zoom.zoomed, Math.max(2, view.trackWidth / LABEL));
  const isInView = ([start, end]: Span) => ruler.place(end) >= 0 && ruler.place(start) <= 1;
  const placeInView = (time: number) => Math.max(0, Math.min(1, ruler.place(time)));
  const percent = (share: number) => `${share * 100}%`;
  const across = ([start, end]: Span) => ({
    left: percent(placeInView(start)),
    width: percent(placeInView(end) - placeInView(start)),
  });
  const hatched = ({ at, width }: { at: number; width: number }) => ({
    left: percent(Math.max(0, at)),
    right: percent(Math.max(0, 1 - at - width)),
  });
  /** In the bar, or else after it, or nowhere if it would reach past `limit`. */
  const caption = (text: string, [start, end]: Span, limit = Infinity) => {
    const needed = text.length * CAPTION.letter + CAPTION.padding;
    const fits = (from: number, to: number) => (placeInView(to) - placeInView(from)) * view.trackWidth >= needed;
    return fits(start, end) ? <span>{text}</span> : fits(end, limit) && <span class="beside">{text}</span>;
  };
  const describe = (work: Work, name: string, [start, end]: Span) =>
    `${name}: ${ownStatus(work)}, ${clock(start)}, ${isEndUnknown(work) ? 'end not known' : duration(end - start)}, ${money(work)}`;

  const first = Math.max(0, Math.min(view.first, lanes.length - view.count) - SPARE_LANES);
  const below = lanes.slice(view.end);
  const runningBelow = below.filter((lane) => lane.agent.status === 'running').length;
  const shade = (agent: Agent) => `${agent.id === focus.lit ? 'lit' : ''} ${agent === selected ? 'selected' : ''}`;
  return (
    <section
      class={view.isNarrow ? 'timeline card narrow' : 'timeline card'}
      aria-label="Timeline"
      style={{ '--lane': `${view.height}px` }}
    >
      <header>
        <h2>Timeline{place && <span class="muted"> of {labelOf(place)}</span>}</h2>
        {zoom.zoomed && (
          <>
            <IconButton icon="left" label="Earlier" onClick={() => zoom.panBy(-0.5)} />
            <IconButton icon="right" label="Later" onClick={() => zoom.panBy(0.5)} />
            <IconButton icon="fit" label="Show the whole time" onClick={zoom.reset} />
          </>
        )}
        <IconButton icon="plus" label="Zoom in" onClick={() => zoom.zoomBy(2)} />
        <IconButton icon="minus" label="Zoom out" onClick={() => zoom.zoomBy(1 / 2)} />
        <FullScreen part="timeline" />
      </header>
      <div
        class={zoom.zoomed ? 'lanes zoomed' : 'lanes'}
        ref={view.scroller}
        onScroll={view.measure}
        {...zoom.handlers}
      >
        <div class="lanes-head">
          <div class="lane ruler">
            <div class="date">{works.length > 0 && date(zoom.zoomed?.[0] ?? scale.timeAt(0))}</div>
            <div class="track">
              {ruler.ticks.map(({ at, label }) => (
                <time key={at} style={{ left: percent(at) }}>
                  {label}
                </time>
              ))}
            </div>
          </div>
          <div class="lane" hidden={mainBars.length + ruler.pauses.length === 0}>
            <a href={direct(TURNS)} class="lane-name">
              <Icon name="main" />
              <span>Main conversation</span>
            </a>
            <div class="track">
              {mainBars.map(
                ({ turn, span, isFirst }, index) =>
                  isInView(span) && (
                    <a
                      key={`${turn.id}/${span[0]}`}
                      class="bar main"
                      href={direct(TURNS, turn)}
                      style={across(span)}
                      tabIndex={isFirst ? undefined : -1}
                      aria-label={describe(turn, labelOf(turn), span)}
                      title={describe(turn, labelOf(turn), span)}
                    >
                      {isFirst && caption(labelOf(turn), span, mainBars[index + 1]?.span[0])}
                    </a>
                  ),
              )}
              {ruler.pauses.map((pause) => (
                <i key={pause.at} class="pause" title={`A pause of ${duration(pause.length)}`} style={hatched(pause)} />
              ))}
            </div>
          </div>
        </div>
        <div
          class="lanes-body"
          style={{ height: `${lanes.length * view.height}px`, paddingTop: `${first * view.height}px` }}
        >
          <div class="grid">
            {ruler.ticks.map(({ at }) => (
              <i key={at} style={{ left: percent(at) }} />
            ))}
            {ruler.pauses.map((pause) => (
              <i key={pause.at} class="pause" style={hatched(pause)} />
            ))}
          </div>
          {lanes.slice(first, first + view.count + 2 * SPARE_LANES).map(({ agent, depth, rounds }) => (
            <div
              key={agent.id}
              class={`lane ${shade(agent)}`}
              onPointerEnter={() => focus.light(agent.id)}
              onPointerLeave={() => focus.light()}
              onFocusIn={() => focus.light(agent.id)}
              onFocusOut={() => focus.light()}
            >
              <a class="lane-name" href={via(focus.wayTo(rounds), agent)} style={{ '--depth': Math.min(depth - 1, 5) }}>
                <Mark status={agent.status} />
                <span title={agent.title}>{agent.title}</span>
              </a>
              <div class="track">
                {rounds.map((round) => {
                  const span: Span = [round.start, endOf(round, now)];
                  // After one of several bars, a cost would read as the lane's total.
                  const limit = rounds.length > 1 ? span[1] : Infinity;
                  return (
                    isInView(span) && (
                      <a
                        key={round.id}
                        class={`bar ${round.status} ${isEndUnknown(round) ? 'open-ended' : ''}`}
                        href={via(focus.wayTo([round]), round)}
                        style={across(span)}
                        aria-current={round === trail.at(-1) ? 'true' : undefined}
                        aria-label={describe(round, `${agent.title}, round ${round.number}`, span)}
                        title={describe(round, labelOf(round), span)}
                      >
                        {caption(money(round), span, limit)}
                      </a>
                    )
                  );
                })}
              </div>
            </div>
          ))}
        </div>
      </div>
      {below.length > 0 && (
        <button
          type="button"
          class="below"
          onClick={() => view.scroller.current?.scrollTo(0, (view.end - 1) * view.height)}
        >
          ↓ {exact(below.length)} more{runningBelow > 0 && `, ${exact(runningBelow)} running`}
        </button>
      )}
    </section>
  );
}

/** Its time without its pauses. A wait that is still going on is a pause too. */
function activityOf(work: Work, now: number): Span[] {
  const starts = [work.start, ...work.pauses.map(([, end]) => end)];
  const latest = endOf(work, now);
  return [...starts.map((start, place): Span => [start, work.pauses[place]?.[0] ?? work.end]), [latest, latest]];
}
