// Who called whom.

import { counted, exact } from '@common/format';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { useHere } from '../context';
import { useKept } from '../kept';
import { type Message, nameOf } from '../model';
import { FullScreen } from '../parts/full-screen';
import { Icon, IconButton } from '../parts/icons';
import { Messages } from '../parts/messages';
import type { Focus } from './board';
import type { Point } from './curves';
import { NODE } from './curves';
import { Folding, notable } from './folding';
import { type Layout, layOut, type Node, RING_WIDTH, rowsIn } from './layout';
import { type News, useNews } from './news';
import { Card, isOutside } from './node';
import type { Outline } from './outline';
import { type Camera, READABLE, Viewport } from './viewport';

const FEWEST_ROWS = 8;
const MOST_IN_A_TIP = 4;

interface Tip {
  /** The id of its label. The messages are looked up at each drawing, so that a tip that is open stays current. */
  of: string;
  box: DOMRect;
}

export function Graph({ outline, focus, filter }: { outline: Outline; focus: Focus; filter: string }) {
  const { session } = useHere();
  const frame = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLDivElement>(null);
  const [camera] = useKept<Camera>('camera', {});
  const [view, setView] = useState<Viewport>();
  const [size, setSize] = useState<DOMRect>();
  useLayoutEffect(() => {
    if (!frame.current || !canvas.current) return;
    setView(new Viewport(frame.current, canvas.current, camera));
    const measure = () => setSize(frame.current?.getBoundingClientRect());
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  // Each filter has a folding of its own. `folds` counts the reader's changes to them.
  const [foldings] = useKept('foldings', new Map<string, Folding>());
  const folding = foldings.get(filter) ?? new Folding();
  foldings.set(filter, folding);
  const [folds, setFolds] = useKept('folds', 0);
  const room = size && Math.max(FEWEST_ROWS, rowsIn(size.height / READABLE));
  const hasRoomForRing = !size || size.width >= RING_WIDTH * READABLE;
  const layout = useMemo(() => {
    if (room) folding.update(outline, room, focus.selected);
    return layOut(outline, folding, hasRoomForRing);
  }, [outline, folding, folds, room, hasRoomForRing, focus.selected]);

  const news = useNews(session.agents);
  const [missed, setMissed] = useState<News>();
  const newsAgent = session.agents.find((agent) => agent.id === news?.agent);
  const newsNode = newsAgent && layout.places.get(newsAgent);
  useLayoutEffect(() => {
    const keptInView = [...(newsAgent ? [newsAgent] : []), session.main, ...notable(outline)];
    const nodes = keptInView.flatMap((party) => layout.places.get(party) ?? []);
    view?.update(layout, focus.selected && layout.places.get(focus.selected), nodes);
  }, [view, layout, size]);
  // The view does not leave what the reader has zoomed in on or selected. A button then offers the way.
  useLayoutEffect(() => setMissed(newsNode && !view?.shows(newsNode) ? news : undefined), [news]);

  const [tip, setTip] = useState<Tip>();
  const tipped =
    tip &&
    (layout.talks.find(({ id }) => id === tip.of)?.messages ??
      layout.nodes.find((node) => lostLabel(node) === tip.of)?.lost);
  const hidden = layout.nodes.reduce((count, node) => count + node.folded.length, 0);
  const litAgent = session.agents.find((agent) => agent.id === focus.lit);
  const lit = litAgent && layout.places.get(litAgent);

  const refold = (change: () => void) => {
    change();
    setFolds(folds + 1);
  };
  const toggle = (node: Node) => refold(() => folding[node.folded.length > 0 ? 'unfold' : 'fold'](outline, node.item));
  const label = (id: string, place: Point, kind: string, name: string, messages: Message[]) => {
    const show = (event: Event) => setTip({ of: id, box: (event.currentTarget as Element).getBoundingClientRect() });
    const hide = () => setTip(undefined);
    return (
      <button
        key={id}
        id={id}
        type="button"
        class={`count ${kind} ${isInScope(messages, focus) ? '' : 'outside'}`}
        style={{ left: `${place.x}px`, top: `${place.y}px` }}
        aria-label={name}
        onPointerEnter={show}
        onPointerLeave={hide}
        onClick={show}
        onFocus={(event) => {
          view?.reveal(place);
          show(event);
        }}
        onBlur={hide}
        onKeyDown={(event) => event.key === 'Escape' && hide()}
      >
        <Icon name={kind === 'lost' ? 'failed' : 'message'} />
        {messages.length}
        {kind === 'lost' && ' lost'}
      </button>
    );
  };
  const name = ({ item, role }: Node) =>
    role === 'rest' ? 'folded agents' : item.kind === 'phase' ? item.name : nameOf(item, session);

  return (
    <div class="stage">
      <div class={layout.isRadial ? 'frame radial' : 'frame'} ref={frame}>
        <div class="canvas" ref={canvas}>
          <Lines layout={layout} focus={focus} lit={lit} onTip={setTip} />
          {layout.nodes.map((node) => (
            <Card
              key={node.id}
              node={node}
              focus={focus}
              isLit={node === lit}
              toggle={toggle}
              reveal={(point) => view?.reveal(point)}
            />
          ))}
          {layout.talks.map((talk) => {
            const between = `${counted(talk.messages.length, 'message')} between ${name(talk.from)} and ${name(talk.to)}`;
            return label(talk.id, talk, 'talks', between, talk.messages);
          })}
          {layout.nodes.map((node) => {
            // Clear of the curves that leave a parent's right end.
            const edge = {
              x: node.x + (node.children.length > 0 ? 10 : NODE.width / 2 - 36),
              y: node.y - NODE.height / 2,
            };
            const from = `${counted(node.lost.length, 'lost message')} from ${name(node)}`;
            return node.lost.length > 0 && label(lostLabel(node), edge, 'lost', from, node.lost);
          })}
        </div>
      </div>
      <div class="controls">
        <IconButton icon="plus" label="Zoom in" onClick={() => view?.zoomBy(1.3)} />
        <IconButton icon="minus" label="Zoom out" onClick={() => view?.zoomBy(1 / 1.3)} />
        <IconButton icon="fit" label="Fit to view" onClick={() => view?.fitAll()} />
        <FullScreen part="graph" />
      </div>
      <div class="folds">
        {hidden > 0 && (
          <button type="button" onClick={() => refold(() => folding.unfoldAll(outline))}>
            Unfold all {exact(hidden)}
          </button>
        )}
        {folds > 0 && (
          <button
            type="button"
            onClick={() => {
              foldings.clear();
              setFolds(0);
            }}
          >
            Reset folding
          </button>
        )}
        {missed && newsAgent && newsNode && (
          <button
            type="button"
            class={`news ${newsAgent.status}`}
            onClick={() => {
              view?.goTo(newsNode);
              setMissed(undefined);
            }}
          >
            {newsAgent.title} has {missed.kind}. Show it
          </button>
        )}
      </div>
      {tip && tipped && <MessageTip messages={tipped} box={tip.box} />}
    </div>
  );
}

const lostLabel = (node: Node) => `lost:${node.id}`;

function isInScope(messages: Message[], { scope }: Focus): boolean {
  return !scope || messages.some(({ sentIn, receivedIn = sentIn }) => scope.has(sentIn) || scope.has(receivedIn));
}

function leadsToWork({ item, role, folded, children }: Node): boolean {
  const held = role === 'item' ? [item, ...folded] : folded;
  return held.some((one) => one.kind === 'agent' && one.status === 'running') || children.some(leadsToWork);
}

function Lines(props: { layout: Layout; focus: Focus; lit?: Node; onTip: (tip?: Tip) => void }) {
  const { layout, focus, lit, onTip } = props;
  const { x, y, width, height } = layout.bounds;
  const shade = (to: Node) =>
    to === lit ? 'lit' : isOutside(to, focus) ? 'outside' : leadsToWork(to) ? 'running' : '';
  return (
    <svg
      aria-hidden="true"
      viewBox={`${x} ${y} ${width} ${height}`}
      style={{ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` }}
    >
      <marker
        id="head"
        viewBox="0 0 8 8"
        refX="6"
        refY="4"
        markerWidth="5"
        markerHeight="5"
        orient="auto-start-reverse"
      >
        <path d="M0 0L8 4L0 8z" />
      </marker>
      {layout.spawns.map(({ to, path }) => (
        <path key={to.id} d={path} class={`spawn ${shade(to)}`} />
      ))}
      {layout.talks.map(({ id, path, bothWays, messages }) => (
        <g key={id} class={isInScope(messages, focus) ? 'talk-line' : 'talk-line outside'}>
          <path d={path} marker-end="url(#head)" marker-start={bothWays ? 'url(#head)' : undefined} />
          <path
            d={path}
            class="reach"
            onPointerEnter={({ clientX, clientY }) => onTip({ of: id, box: new DOMRect(clientX, clientY - 8, 0, 16) })}
            onPointerLeave={() => onTip()}
          />
        </g>
      ))}
    </svg>
  );
}

function MessageTip({ messages, box }: { messages: Message[]; box: DOMRect }) {
  const earlier = messages.length - MOST_IN_A_TIP;
  const side =
    box.top > innerHeight / 2 ? { bottom: `${innerHeight - box.top + 6}px` } : { top: `${box.bottom + 6}px` };
  return (
    <div class="tip card" role="tooltip" style={{ '--centre': `${box.left + box.width / 2}px`, ...side }}>
      {earlier > 0 && <p class="muted">The Messages tab has {counted(earlier, 'earlier message')}.</p>}
      <Messages brief messages={messages.slice(-MOST_IN_A_TIP)} />
    </div>
  );
}
