// A session's family, kept current by asking only for what has changed.

import { withChanges } from '@common/family';
import type { Family } from '@common/types';
import { type Loaded, request, sessionPath, useLoader } from './api';
import { useLive } from './live';

export function useFamily(session: string): Loaded<Family> {
  const path = sessionPath(session);
  return useLoader<Family>(path, useLive().state?.version, async (signal, earlier) => {
    const sent: Family = await (await request(earlier ? `${path}?after=${earlier.version}` : path, { signal })).json();
    return !sent.whole && sent.version === earlier?.version ? earlier : withChanges(earlier, sent);
  });
}
