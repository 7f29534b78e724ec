// Lets the graph or the timeline fill the screen. The whole page goes full screen, so the header's notices and the
// panel stay in sight, and the styles hide the rest.

import { IconButton } from './icons';

export function FullScreen({ part }: { part: 'graph' | 'timeline' }) {
  const toggle = () => {
    if (document.fullscreenElement) return document.exitFullscreen();
    document.documentElement.dataset.filled = part;
    return document.documentElement.requestFullscreen();
  };
  // An iPhone has no full screen.
  return document.fullscreenEnabled ? <IconButton icon="full" label="Full screen" onClick={toggle} /> : null;
}
