// Turns lines into Claude Code's elements: the band, and the pane with its tabs, breadcrumb and keys.
import type { ElementTable, RenderElement } from 'claude-code';
import { alertOf } from './band.ts';
import type { Band, Request } from './common/types.ts';
import { actionKeys, HOTKEYS, type Key, tabKeys } from './keys.ts';
import { keyOf, type Navigation } from './navigation.ts';
import { graph } from './screens/graph.ts';
import { type Line, type Scene, type Screen, spansOf } from './screens/screen.ts';
import { clip, colored, dim, fit, plain, type Spans, totalWidth } from './text.ts';

export interface Controls {
  navigation: Navigation;
  /** Runs a change of the navigation, and draws again. */
  act(change: () => void): void;
  send(request: Request): void;
}

/** The selection's mark and a space. */
export const GUTTER = 2;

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

export function drawLines(elements: ElementTable, lines: Spans[], width: number): RenderElement {
  const { Box } = elements;
  return <Box flexDirection="column">{lines.map((spans) => drawLine(elements, spans, width))}</Box>;
}

/** The tabs, the breadcrumb and an alert take a row each, and the keys one or two. */
export const linesInView = (band: Band, width: number, rows: number): number =>
  Math.max(2, rows - (width < 72 ? 4 : 3) - (alertOf(band.guarding, width) ? 1 : 0));

/** The pane while there is no session to show. */
export function drawWaiting(elements: ElementTable, text: string): RenderElement {
  const { Box, Text } = elements;
  return (
    <Box flexDirection="column">
      <Text>{plain(text)}</Text>
      {idleKeys(elements, [])}
    </Box>
  );
}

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
  const [tabs, actions] = [tabKeys(navigation), actionKeys(navigation, scene, controls.send)];
  const alert = alertOf(scene.band.guarding, width);
  const end = navigation.top + visible.length;
  const position = screen.lines.length > visible.length ? `${navigation.top + 1}-${end} of ${screen.lines.length}` : '';
  return (
    <Box flexDirection="column">
      {keyRow(elements, controls, tabs)}
      {alert ? drawLine(elements, alert, width) : null}
      {breadcrumb(elements, controls, position, width)}
      {picture(elements, navigation, scene, visible)}
      <Box flexDirection="column" mono>
        {visible.map(row)}
      </Box>
      {keyRow(elements, controls, actions)}
      {idleKeys(elements, [...tabs, ...actions])}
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

/** A key that no button takes would fall into the prompt, so those that do not apply get a button that is not drawn. */
function idleKeys({ Box, Button }: ElementTable, inUse: Key[]): RenderElement {
  const idle = HOTKEYS.filter((hotkey) => !inUse.some((key) => key.hotkey === hotkey));
  return (
    <Box display="none">
      {idle.map((hotkey) => (
        <Button key={`idle-${hotkey}`} plain hotkey={hotkey} label="Not now" onPress={() => {}} />
      ))}
    </Box>
  );
}
