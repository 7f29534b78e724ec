// The mod's state: what the child has sent, what is on the screen, and what the child must be told of it.
import type { ElementTable, RenderElement } from 'claude-code';
import { bandLines } from './band.ts';
import { Child } from './child.ts';
import type { Band, Details, Event, Request, Wanted } from './common/types.ts';
import { drawLine, drawLines, drawPane, drawWaiting, GUTTER, linesInView } from './draw.tsx';
import { FamilyState } from './family.ts';
import type { Host } from './host.ts';
import { Navigation } from './navigation.ts';
import { screenOf } from './screens/index.ts';
import { Stopper } from './stopper.ts';
import { colored, plain } from './text.ts';

const NOTHING_WANTED: Wanted = {
  works: [],
  tool_calls: [],
  excerpts: [],
  changes: false,
  installed: false,
};
const SECOND = 1000;

export class Mod {
  readonly child: Child;
  readonly stopper: Stopper;
  navigation = new Navigation();
  isBandOn = true;
  readonly #host: Host;
  #family = new FamilyState();
  #band?: Band;
  #details?: Details;
  #fault?: string;
  /** What the child was last told, as JSON. */
  #told: { session?: string; shown?: string } = {};
  /** Null while the pane is closed. */
  #wanted: Wanted | null = null;
  #wantsBreakdown = false;
  readonly #timers: Partial<Record<'band' | 'pane', { cancel(): void }>> = {};

  constructor(host: Host) {
    this.#host = host;
    this.stopper = new Stopper({ ...host, toast: (text) => host.toast(plain(text)) });
    this.child = new Child(host, {
      hear: (event) => this.#hear(event),
      lose: (fault) => {
        [this.#fault, this.#band] = [fault, undefined];
        host.redraw();
      },
    });
  }

  /** Starts the child if it does not run, and tells it of a new session, as after /clear. */
  async connect(): Promise<void> {
    if (await this.child.start()) [this.#told, this.#fault] = [{}, undefined];
    const session = await this.#host.session();
    if (!session || JSON.stringify(session) === this.#told.session) return;
    this.#told = { session: JSON.stringify(session) };
    [this.#family, this.#details, this.navigation] = [new FamilyState(), undefined, new Navigation()];
    this.child.send({ type: 'session', ...session });
    await this.relayUsage();
    this.#host.redraw();
  }

  async relayUsage(): Promise<void> {
    const usage = await this.#host.usage(this.#wantsBreakdown).catch(() => undefined);
    if (usage) this.child.send({ type: 'usage', usage });
  }

  /** It opens again at the top of the agents, where the running ones are. */
  closePane(): void {
    this.navigation = new Navigation();
    this.#want(null);
  }

  act(change: () => void): void {
    change();
    this.#host.redraw();
  }

  drawBand(elements: ElementTable, width: number, now: number): RenderElement | undefined {
    if (this.#fault) return drawLine(elements, [colored('warning', `agent-tree: ${this.#fault}`)], width);
    if (!this.isBandOn) return undefined;
    this.#tellWhatIsShown();
    if (!this.#band) return undefined;
    const warmFor = Date.parse(this.#band.context.cache_expires ?? '') - now;
    if (warmFor > 0) this.#redrawIn('band', warmFor > 60 * SECOND ? warmFor % (60 * SECOND) : SECOND);
    return drawLines(elements, bandLines(this.#band, now, width), width);
  }

  drawPane(elements: ElementTable, width: number, rows: number, now: number): RenderElement {
    const { navigation } = this;
    if (!this.#band) {
      this.#want(this.#wanted ?? NOTHING_WANTED);
      return drawWaiting(elements, this.#fault ?? 'Reading the session…');
    }
    const { filter, layout } = navigation;
    const scene = {
      band: this.#band,
      family: this.#family,
      details: this.#details,
      filter,
      layout,
      width: width - GUTTER,
      height: linesInView(this.#band, width, rows),
      now,
    };
    const screen = screenOf(scene, navigation.route);
    const visible = navigation.show(screen, scene.height);
    const excerpts = visible.flatMap((line) => line.excerpt ?? []);
    this.#want({ ...NOTHING_WANTED, excerpts, ...screen.wants }, screen.wantsBreakdown);
    if (navigation.route.screen === 'context' || this.#family.sessions.some((session) => session.busy)) {
      this.#redrawIn('pane', SECOND);
    }
    const send = (request: Request) => this.child.send(request);
    return drawPane(elements, { navigation, act: (change) => this.act(change), send }, scene, screen, visible);
  }

  #want(wanted: Wanted | null, withBreakdown = false): void {
    const lacksBreakdown = withBreakdown && !this.#wantsBreakdown;
    [this.#wanted, this.#wantsBreakdown] = [wanted, withBreakdown];
    this.#tellWhatIsShown();
    if (lacksBreakdown) void this.relayUsage();
  }

  #tellWhatIsShown(): void {
    const shown = JSON.stringify(this.#wanted);
    if (shown !== this.#told.shown) this.child.send({ type: 'show', pane: this.#wanted });
    this.#told.shown = shown;
  }

  /** For what changes with the clock alone. Each render sets its own timer, since an abandoned one's may never fire. */
  #redrawIn(part: 'band' | 'pane', milliseconds: number): void {
    this.#timers[part]?.cancel();
    this.#timers[part] = this.#host.after(milliseconds + 1, () => this.#host.redraw());
  }

  #hear(event: Event): void {
    switch (event.type) {
      case 'orders':
        this.stopper.obey(event.orders);
        return;
      case 'toast':
        this.#host.toast(plain(event.text));
        // A toast is small, and soon gone.
        this.#host.log(plain(event.text));
        return;
      case 'band':
        // Claude Code measures by itself only when a turn ends.
        if (event.band.session_cost.cost_usd !== this.#band?.session_cost.cost_usd) void this.relayUsage();
        this.#band = event.band;
        break;
      case 'family':
        this.#family = this.#family.with(event.family);
        break;
      case 'details':
        this.#details = event.details.whole ? event.details : merged(this.#details, event.details);
        break;
      case 'fault':
        this.#fault = event.text ?? undefined;
        break;
    }
    this.#host.redraw();
  }
}

function merged(known: Details | undefined, news: Details): Details {
  return {
    whole: true,
    works: { ...known?.works, ...news.works },
    tool_calls: { ...known?.tool_calls, ...news.tool_calls },
    excerpts: { ...known?.excerpts, ...news.excerpts },
    changes: news.changes ?? known?.changes ?? null,
    installed: news.installed ?? known?.installed ?? null,
  };
}
