// The lines between the graph's nodes, and where their labels go.

export const NODE = { width: 238, height: 44 };
export const STEP = { x: NODE.width + 72, y: NODE.height + 9 };
/** The room that a count of messages takes. */
const LABEL = { width: 46, height: 21 };
/** Where along its curve a label is tried, in this order. */
const LABEL_PLACES = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
const MOST_WIDENINGS = 24;

export interface Point {
  x: number;
  y: number;
}

/** The control points of a cubic Bézier curve. */
type Curve = [Point, Point, Point, Point];

export function spawnPath(from: Point, to: Point, isRadial: boolean): string {
  if (isRadial) return `M${text(rim(from, to, 0))}L${text(rim(to, from, 0))}`;
  const [left, right] = [from.x + NODE.width / 2, to.x - NODE.width / 2];
  const middle = (left + right) / 2;
  return `M${left},${from.y}C${middle},${from.y} ${middle},${to.y} ${right},${to.y}`;
}

/** Routes the curves of messages, so that no label covers a node or another label. */
export class Router {
  private readonly labels: Point[] = [];

  constructor(
    private readonly nodes: Point[],
    private readonly isRadial: boolean,
  ) {}

  /** The curve's path, and its label's place. */
  route(from: Point, to: Point): Point & { path: string } {
    for (let widened = 0; ; widened++) {
      const curve = this.isRadial ? inRing(from, to, widened) : inTree(from, to, widened);
      const places = LABEL_PLACES.map((share) => along(curve, share));
      const label = widened === MOST_WIDENINGS ? places[0] : places.find((place) => this.isFree(place));
      if (!label) continue;
      this.labels.push(label);
      return { ...label, path: `M${text(curve[0])}C${curve.slice(1).map(text).join(' ')}` };
    }
  }

  private isFree({ x, y }: Point): boolean {
    const overlaps = (other: Point, size: typeof NODE) =>
      Math.abs(other.y - y) * 2 < size.height + LABEL.height && Math.abs(other.x - x) * 2 < size.width + LABEL.width;
    return !this.labels.some((label) => overlaps(label, LABEL)) && !this.nodes.some((node) => overlaps(node, NODE));
  }
}

/** Keeps clear of the line of a spawn between the same two. */
function inTree(from: Point, to: Point, widened: number): Curve {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  if (dx === 0) {
    const [x, reach] = [from.x + NODE.width / 2 + 4, 34 + Math.min(36, Math.abs(dy) / 8) + widened * 20];
    const [y1, y2] = [from.y - Math.sign(dy) * 9, to.y + Math.sign(dy) * 9];
    return [
      { x, y: y1 },
      { x: x + reach, y: y1 },
      { x: x + reach, y: y2 },
      { x, y: y2 },
    ];
  }
  // From the top or bottom of the left one, where no spawn leaves, to the side of the right one.
  const [left, right] = dx > 0 ? [from, to] : [to, from];
  const side = right.y > left.y ? 1 : -1;
  const isClose = Math.abs(dy) < STEP.y;
  const a = { x: left.x + NODE.width / 2 - (isClose ? 14 : 50), y: left.y + side * (NODE.height / 2 + 3) };
  const d = { x: right.x - NODE.width / 2 - 4, y: right.y + side * 13 };
  const b = { x: a.x + 8 - widened * 12, y: (isClose ? d.y + side * 30 : (a.y + 3 * d.y) / 4) + side * widened * 14 };
  const c = { x: d.x - 34 - widened * 12, y: isClose ? d.y + side * 22 : d.y };
  return dx > 0 ? [a, b, c, d] : [d, c, b, a];
}

/** Bows away from the ring's centre. */
function inRing(from: Point, to: Point, widened: number): Curve {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const [middle, length] = [{ x: from.x + dx / 2, y: from.y + dy / 2 }, Math.hypot(dx, dy)];
  const bow = (middle.y * dx - middle.x * dy < -1 ? -1 : 1) * (Math.max(70, length / 4.5) + widened * 20);
  const bend = { x: middle.x - (dy / length) * bow, y: middle.y + (dx / length) * bow };
  const [start, end] = [rim(from, bend, 4), rim(to, bend, 4)];
  const toward = (point: Point) => ({ x: (point.x + 2 * bend.x) / 3, y: (point.y + 2 * bend.y) / 3 });
  return [start, toward(start), toward(end), end];
}

function along([a, b, c, d]: Curve, t: number): Point {
  const rest = 1 - t;
  const on = (axis: 'x' | 'y') =>
    rest ** 3 * a[axis] + 3 * rest * t * (rest * b[axis] + t * c[axis]) + t ** 3 * d[axis];
  return { x: on('x'), y: on('y') };
}

/** Where the way from a node's centre to a point leaves the node. */
function rim(centre: Point, toward: Point, gap: number): Point {
  const [dx, dy] = [toward.x - centre.x, toward.y - centre.y];
  const share = Math.min((NODE.width / 2 + gap) / Math.abs(dx), (NODE.height / 2 + gap) / Math.abs(dy));
  return { x: centre.x + dx * share, y: centre.y + dy * share };
}

const text = ({ x, y }: Point) => `${x.toFixed(1)},${y.toFixed(1)}`;
