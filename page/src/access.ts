// The page's token. It is kept in this origin's storage, and so out of the address bar and of screenshots.

/** `serve` and the demo can take turns on one port, each with a token of its own. */
const REMEMBERED = 4;

let token = '';

export const authorization = (): string => `Bearer ${token}`;

/** The token or ticket of the link that was opened, which leaves the address bar. */
export function takeFromAddress(): string | undefined {
  const given = secretIn(location.href);
  if (given) history.replaceState(null, '', `/${location.hash}`);
  return given;
}

/** Finds the secret in a link, wherever it was added. */
export const secretIn = (link: string): string | undefined => link.match(/[?&](?:token|ticket)=(\w+)/)?.[1];

/** Tries what was given, and then the tokens that worked before. Only one that works is stored. */
export async function unlock(given?: string): Promise<boolean> {
  const stored = (localStorage.getItem('token') ?? '').split(' ').filter(Boolean);
  for (const secret of given ? [given, ...stored] : stored) {
    const headers = { authorization: `Bearer ${encodeURIComponent(secret)}` };
    const response = await fetch('/api/page/unlock', { method: 'POST', headers });
    if (!response.ok) continue;
    token = await response.text();
    localStorage.setItem('token', [...new Set([token, ...stored])].slice(0, REMEMBERED).join(' '));
    return true;
  }
  return false;
}
