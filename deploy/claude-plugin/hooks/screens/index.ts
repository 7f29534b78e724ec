import { agentScreen } from './agent.ts';
import { agents } from './agents.ts';
import { changes, fileScreen } from './changes.ts';
import { context } from './context.ts';
import { overview } from './overview.ts';
import type { Route, Scene, Screen } from './screen.ts';
import { toolScreen } from './tool.ts';
import { workScreen } from './work.ts';

export function screenOf(scene: Scene, route: Route): Screen {
  switch (route.screen) {
    case 'agent':
      return agentScreen(scene, route.id);
    case 'work':
      return workScreen(scene, route.id, route.firstCall);
    case 'tool':
      return toolScreen(scene, route.id, route.name);
    case 'file':
      return fileScreen(scene, route.path);
    default:
      return { overview, agents, changes, context }[route.screen](scene);
  }
}
