// Turns lines into Claude Code's elements: the band, and the pane with its tabs, breadcrumb and keys.
import type { ElementTable, RenderElement } from 'claude-code';
import { keyOf, type Navigation } from './navigation.ts';
import { graph } from './screens/graph.ts';
import { type Filter, type Layout, type Line, type Scene, type Screen, spansOf, type Tab } from './screens/screen.ts';
import { clip, colored, dim, fit, plain, type Spans, totalWidth } from './text.ts';

export interface Controls {
  navigation: Navigation;
  /** Runs a change of the navigation, and draws again. */
  act(change: () => void): void;
  stop(agent: string): void;
}

interface Key {
  hotkey: string;
  label: string;
  run: () => void;
  isActive?: boolean;
}

/** The selection's mark and a space. */
export const GUTTER = 2;
const TABS: Tab[] = ['overview', 'agents', 'changes', 'context'];
const NEXT_LAYOUT: Record<Layout, Layout> = { tree: 'timeline', timeline: 'messages', messages: 'tree' };

function texts({ Text }: ElementTable, spans: Spans, width: number): RenderElement[] {
  return fit(spans, width).map(({ text, color, isDim, isBold }) => (
    <Text color={color} dimColor={isDim} weight={isBold ? 'bold' : undefined}>
      {text}
    </Text>
  ));
}

export function drawLine(elements: ElementTable, spans: Spans, width: number): RenderElement {
  const { Text } = elements;
  return <Text wrap="truncate-end">{texts(elements, spans, Math.min(width, totalWidth(spans) || 1))}</Text>;
}

/** The tabs and the breadcrumb take a row each, and the keys one or two. */
export const linesInView = (width: number, rows: number): number => Math.max(3, rows - (width < 72 ? 4 : 3));

/** `Svg` is there only where the surface draws it. */
export function drawPane(
  elements: ElementTable,
  controls: Controls,
  scene: Scene,
  screen: Screen,
  visible: Line[],
): RenderElement {
  const { Box, Button } = elements;
  const { navigation, act } = controls;
  const width = scene.width + GUTTER;
  const selected = navigation.selected;
  const row = (line: Line) => {
    const spans = [colored('suggestion', line === selected ? '❯ ' : '  '), ...spansOf(line)];
    return line.opens ? (
      <Button key={keyOf(line)} plain onPress={() => act(() => navigation.open(line))}>
        {texts(elements, spans, width)}
      </Button>
    ) : (
      drawLine(elements, spans, width)
    );
  };
  const tabs = TABS.map((tab, index) => ({
    hotkey: `${index + 1}`,
    label: tab.replace(/^./, (first) => first.toUpperCase()),
    isActive: tab === navigation.tab,
    run: () => navigation.switchTo(tab),
  }));
  const end = navigation.top + visible.length;
  const position = screen.lines.length > visible.length ? `${navigation.top + 1}-${end} of ${screen.lines.length}` : '';
  return (
    <Box flexDirection="column">
      {keyRow(elements, controls, tabs)}
      {breadcrumb(elements, controls, position, width)}
      {picture(elements, navigation, scene, visible)}
      <Box flexDirection="column" mono>
        {visible.map(row)}
      </Box>
      {keyRow(elements, controls, keys(controls, scene, end < screen.lines.length))}
    </Box>
  );
}

function picture(elements: ElementTable, navigation: Navigation, scene: Scene, visible: Line[]): RenderElement | null {
  if (!('Svg' in elements) || navigation.route.screen !== 'agents' || navigation.layout !== 'tree') return null;
  const agents = visible.flatMap((line) => scene.family.agents.get(line.agent ?? '') ?? []);
  return <elements.Svg source={graph(scene, agents)} alt="The agents below, as a graph of who started whom" />;
}

function breadcrumb(
  elements: ElementTable,
  { navigation, act }: Controls,
  position: string,
  width: number,
): RenderElement {
  const { Box, Button, Text } = elements;
  const room = width - position.length - 1;
  const all = navigation.breadcrumb.map((title, depth) => ({ title, depth }));
  const crumbs = all.slice(-Math.max(1, Math.floor(room / 12)));
  const isTight = totalWidth(crumbs.map(({ title }) => `${title} › `)) - 3 > room;
  const label = (title: string) => clip(plain(title), isTight ? Math.floor(room / crumbs.length) - 3 : room) || '…';
  return (
    <Box justifyContent="space-between">
      <Box>
        {crumbs
          .slice(0, -1)
          .flatMap(({ title, depth }) => [
            <Button
              key={`crumb-${depth}`}
              plain
              dimColor
              label={label(title)}
              onPress={() => act(() => navigation.back(depth))}
            />,
            <Text dimColor> › </Text>,
          ])}
        <Text weight="bold">{label(crumbs.at(-1)?.title ?? '')}</Text>
      </Box>
      {drawLine(elements, [dim(position)], width)}
    </Box>
  );
}

function keyRow({ Box, Button, Text }: ElementTable, { act }: Controls, all: Key[]): RenderElement {
  return (
    <Box columnGap={2} flexWrap="wrap">
      {all.map(({ hotkey, label, run, isActive }) => (
        <Button key={`key-${hotkey}`} plain hotkey={hotkey} label={label} onPress={() => act(run)}>
          <Text dimColor={!isActive} weight={isActive ? 'bold' : undefined}>
            {label}
          </Text>
        </Button>
      ))}
    </Box>
  );
}

function keys({ navigation, stop }: Controls, scene: Scene, hasMore: boolean): Key[] {
  const { confirming } = navigation;
  const ask = (agent?: string) => () => {
    navigation.confirming = agent;
  };
  if (confirming) {
    const name = clip(plain(scene.family.nameOf(confirming)), 24);
    const confirm = () => {
      stop(confirming);
      navigation.confirming = undefined;
    };
    return [
      { hotkey: 'y', label: `Stop "${name}" and all that it started`, isActive: true, run: confirm },
      { hotkey: 'n', label: 'Cancel', run: ask() },
    ];
  }
  const filter = (hotkey: string, label: string, wanted: Filter): Key => ({
    hotkey,
    label,
    isActive: navigation.filter === wanted,
    run: () => {
      navigation.filter = navigation.filter === wanted ? 'all' : wanted;
    },
  });
  const layout = NEXT_LAYOUT[navigation.layout];
  const showNext = () => {
    navigation.layout = layout;
    navigation.switchTo('agents');
  };
  const ofAgents = [
    { hotkey: 'v', label: layout.replace(/^./, (first) => first.toUpperCase()), run: showNext },
    filter('r', 'Running', 'running'),
    filter('f', 'Failed', 'failed'),
  ];
  const agent = scene.family.agents.get(navigation.agent ?? '');
  return [
    ...(navigation.breadcrumb.length > 1 ? [{ hotkey: 'b', label: 'Back', run: () => navigation.back() }] : []),
    ...(navigation.route.screen === 'agents' ? ofAgents : []),
    ...(agent?.busy ? [{ hotkey: 'x', label: 'Stop now', run: ask(agent.id) }] : []),
    ...(navigation.top > 0 ? [{ hotkey: 'u', label: 'Up', run: () => navigation.page(-1) }] : []),
    ...(hasMore ? [{ hotkey: 'd', label: 'Down', run: () => navigation.page(1) }] : []),
  ];
}
