// Where the user is in the pane: the breadcrumb, the selected line and the scroll position.

import type { Request } from './common/types.ts';
import type { Filter, Layout, Line, Route, Screen, Tab } from './screens/screen.ts';

interface Place {
  route: Route;
  title: string;
  /** The first line in view. */
  top: number;
  /** The key of the selected line. */
  selected?: string;
}

export const keyOf = (line: Line): string | undefined => line.opens && JSON.stringify([line.opens, line.id]);

export class Navigation {
  filter: Filter = 'all';
  layout: Layout = 'tree';
  /** What waits for the user's yes before it is sent. */
  question?: { label: string; request: Request };
  #place: Place = { route: { screen: 'agents' }, title: '', top: 0 };
  #earlier: Place[] = [];
  #screen: Screen = { title: '', lines: [] };
  #height = 1;
  /** Where the selected line was last found, which spares a search in a long list. */
  #found = -1;

  get route(): Route {
    return this.#place.route;
  }

  get tab(): Route['screen'] {
    return (this.#earlier[0] ?? this.#place).route.screen;
  }

  get breadcrumb(): string[] {
    return [...this.#earlier, this.#place].map((place) => place.title);
  }

  get top(): number {
    return this.#place.top;
  }

  get hasMoreBelow(): boolean {
    return this.top + this.#height < this.#screen.lines.length;
  }

  get selected(): Line | undefined {
    return this.#screen.lines[this.#selectedIndex()];
  }

  get agent(): string | undefined {
    return this.#screen.agent ?? this.selected?.agent;
  }

  /** Takes in the screen as it is drawn now, and gives the lines in view. The selection is always among them. */
  show(screen: Screen, height: number): Line[] {
    [this.#screen, this.#height, this.#place.title] = [screen, height, screen.title];
    this.scroll(0);
    const visible = screen.lines.slice(this.top, this.top + height);
    const { selected } = this;
    if (!selected || !visible.includes(selected)) {
      const openable = visible.filter((line) => line.opens);
      const nearest = this.#selectedIndex() >= this.top ? openable.at(-1) : openable[0];
      this.#place.selected = nearest && keyOf(nearest);
    }
    return visible;
  }

  scroll(lines: number): void {
    this.#place.top = Math.max(0, Math.min(this.top + lines, this.#screen.lines.length - this.#height));
  }

  page(direction: 1 | -1): void {
    this.scroll(direction * this.#height);
  }

  /** Selects the next line that leads somewhere. Where none is in reach it scrolls, so that no text is skipped. */
  step(direction: 1 | -1): void {
    const { lines } = this.#screen;
    const [above, below] = [this.top - 1, this.top + this.#height];
    const from = this.selected ? this.#selectedIndex() : direction > 0 ? above : below;
    let index = from + direction;
    while (index > above && index < below && !lines[index]?.opens) index += direction;
    if (index <= above || index >= below) this.scroll(direction);
    const found = lines[index];
    if (found?.opens) this.#place.selected = keyOf(found);
    this.question = undefined;
  }

  open(line: Line | undefined): void {
    if (!line?.opens) return;
    const [from, to] = [this.route, line.opens];
    const isOtherPage = from.screen === 'work' && to.screen === 'work' && from.id === to.id;
    if (!isOtherPage) this.#earlier.push({ ...this.#place, selected: keyOf(line) });
    this.#go({ route: to, title: '', top: 0 });
  }

  /** To this place in the breadcrumb, or one step. */
  back(depth = this.#earlier.length - 1): void {
    const [place] = this.#earlier.splice(Math.max(0, depth));
    if (place) this.#go(place);
  }

  switchTo(tab: Tab): void {
    this.#earlier = [];
    this.#go({ route: { screen: tab }, title: '', top: 0 });
  }

  #go(place: Place): void {
    [this.#place, this.#screen, this.question] = [place, { title: place.title, lines: [] }, undefined];
  }

  #selectedIndex(): number {
    const { selected } = this.#place;
    if (selected === undefined) return -1;
    const isSelected = (line?: Line) => line !== undefined && keyOf(line) === selected;
    if (!isSelected(this.#screen.lines[this.#found])) this.#found = this.#screen.lines.findIndex(isSelected);
    return this.#found;
  }
}
