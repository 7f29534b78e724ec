// The pane's keys, and which of them apply where the user is.

import { ALLOW_MORE } from './common/guarding.ts';
import type { Request } from './common/types.ts';
import type { Navigation } from './navigation.ts';
import type { Filter, Layout, Scene, Tab } from './screens/screen.ts';
import { clip, plain } from './text.ts';

export interface Key {
  hotkey: string;
  label: string;
  run: () => void;
  isActive?: boolean;
}

const TABS: Tab[] = ['overview', 'agents', 'changes', 'context'];
const NEXT_LAYOUT: Record<Layout, Layout> = { tree: 'timeline', timeline: 'messages', messages: 'tree' };
/** Every key that the pane has anywhere. */
export const HOTKEYS = [...'1234abdfnruvxy'];

const capitalised = (word: string): string => word.replace(/^./, (first) => first.toUpperCase());

export const tabKeys = (navigation: Navigation): Key[] =>
  TABS.map((tab, index) => ({
    hotkey: `${index + 1}`,
    label: capitalised(tab),
    isActive: tab === navigation.tab,
    run: () => navigation.switchTo(tab),
  }));

export function actionKeys(navigation: Navigation, scene: Scene, send: (request: Request) => void): Key[] {
  const { question } = navigation;
  const ask = (next: Navigation['question']) => () => {
    navigation.question = next;
  };
  if (question) {
    const confirm = () => {
      send(question.request);
      navigation.question = undefined;
    };
    return [
      { hotkey: 'y', label: question.label, isActive: true, run: confirm },
      { hotkey: 'n', label: 'Cancel', run: ask(undefined) },
    ];
  }
  const keys: Key[] = [];
  if (scene.band.guarding.can_allow) {
    const run = ask({ label: `${ALLOW_MORE} in this session`, request: { type: 'allow' } });
    keys.push({ hotkey: 'a', label: ALLOW_MORE, isActive: true, run });
  }
  if (navigation.breadcrumb.length > 1) keys.push({ hotkey: 'b', label: 'Back', run: () => navigation.back() });
  if (navigation.route.screen === 'agents') keys.push(...listKeys(navigation));
  const agent = scene.family.agents.get(navigation.agent ?? '');
  if (agent?.busy) {
    const label = `Stop "${clip(plain(scene.family.nameOf(agent.id)), 24)}" and all that it started`;
    keys.push({ hotkey: 'x', label: 'Stop now', run: ask({ label, request: { type: 'stop', agent: agent.id } }) });
  }
  if (navigation.top > 0) keys.push({ hotkey: 'u', label: 'Up', run: () => navigation.page(-1) });
  if (navigation.hasMoreBelow) keys.push({ hotkey: 'd', label: 'Down', run: () => navigation.page(1) });
  return keys;
}

function listKeys(navigation: Navigation): Key[] {
  const filter = (hotkey: string, wanted: Filter): Key => ({
    hotkey,
    label: capitalised(wanted),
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
  return [{ hotkey: 'v', label: capitalised(layout), run: showNext }, filter('r', 'running'), filter('f', 'failed')];
}
