// The beginnings of prompts and messages. Those that one view asks for go in one request.

import type { Excerpt } from '@common/types';
import { explain, request, sessionPath, sleep } from './api';

const MOST_AT_ONCE = 200;

export class Excerpts {
  private readonly known = new Map<string, Promise<Excerpt>>();
  private batch?: { ids: string[]; answers: Promise<Excerpt[]> };

  constructor(private readonly session: string) {}

  get(id: string): Promise<Excerpt> {
    const excerpt = this.known.get(id) ?? this.ask(id);
    this.known.set(id, excerpt);
    return excerpt;
  }

  private async ask(id: string): Promise<Excerpt> {
    if (!this.batch || this.batch.ids.length === MOST_AT_ONCE) {
      const ids: string[] = [];
      const answers = sleep(0).then(async () => {
        if (this.batch?.ids === ids) this.batch = undefined;
        return (await request(`${sessionPath(this.session)}/excerpts?ids=${ids}`)).json();
      });
      this.batch = { ids, answers };
    }
    const place = this.batch.ids.push(id) - 1;
    const answers = await this.batch.answers.catch((failure) => explain(failure));
    const excerpt = typeof answers === 'string' ? { text: null, missing: answers } : answers[place];
    if (!excerpt?.text) this.known.delete(id);
    return excerpt ?? { text: null, missing: null };
  }
}
