// The bar on top: the breadcrumb, whether the page is live, and the theme.

import { useEffect } from 'preact/hooks';
import type { Trouble } from '../api';
import { clock, conversion, day } from '../format';
import { useLive } from '../live';
import { lastList } from '../trail';
import { IconButton } from './icons';

export interface Crumb {
  label: string;
  href: string;
}

/** `trouble` is that of the request for the figures. */
export function Header(props: { crumbs: Crumb[]; trouble?: Trouble }) {
  const trouble = useLive().trouble ?? props.trouble;
  const all = [{ label: 'Sessions', href: lastList.address }, ...props.crumbs];
  const title = `${all.at(-1)?.label} · Claude agents`;
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <header class="top">
      <img src="/icon.svg" alt="" width="24" height="24" />
      <nav aria-label="Breadcrumb">
        <ol>
          {all.map(({ label, href }, index) => (
            <li key={href}>
              <a href={href} aria-current={index === all.length - 1 ? 'page' : undefined}>
                {label}
              </a>
            </li>
          ))}
        </ol>
      </nav>
      {conversion() && <small class="muted">{conversion()}</small>}
      <output class={trouble ? 'pulse stale failed' : 'pulse completed'}>
        {trouble ? staleness(trouble) : 'Live'}
      </output>
      <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
    </header>
  );
}

function staleness({ since, why }: Trouble): string {
  if (!since) return `Not live. ${why}`;
  return `Not live since ${day(since) === day(Date.now()) ? '' : `${day(since)}, `}${clock(since)}. ${why}`;
}

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem('theme') ?? '';
}

/** Switching back to the system's theme follows the system again. */
function switchTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (localStorage.getItem('theme') ?? system) === 'dark' ? 'light' : 'dark';
  if (next === system) localStorage.removeItem('theme');
  else localStorage.setItem('theme', next);
  applyTheme();
}
