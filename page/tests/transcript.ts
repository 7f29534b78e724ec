// Writes a session whose figures can be worked out by hand: every call takes a second and costs ten cents.

import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export const SESSION = '00000000-0000-4000-8000-000000000001';
/** At $1 and $5 for a million tokens. */
const CALL = { model: 'claude-haiku-4-5', usage: { input_tokens: 50_000, output_tokens: 10_000 } };

const PLACE = { cwd: '/nowhere/shop', gitBranch: 'stock-count' };

/** Ids are unique across a test's sessions, or one would pass for a copy of another. */
let serial = 0;

export const sessionId = (number: number): string => SESSION.slice(0, -6) + String(number).padStart(6, '0');

export class Conversation {
  private usage: object = CALL.usage;

  private constructor(
    private readonly shared: { session: string; folder: string; time: number },
    readonly file: string,
    readonly id?: string,
  ) {}

  static main(home: string, secondsAgo = 300, session = SESSION): Conversation {
    const folder = join(home, '.claude/projects/shop', session);
    mkdirSync(dirname(folder), { recursive: true });
    return new Conversation({ session, folder, time: Date.now() - secondsAgo * 1000 }, `${folder}.jsonl`);
  }

  now(): this {
    this.shared.time = Date.now();
    return this;
  }

  wait(seconds: number): this {
    this.shared.time += seconds * 1000;
    return this;
  }

  /** Its later calls read and write so many tokens of the cache, and put out a hundred. */
  caching(read: number, written: number): this {
    this.usage = { cache_read_input_tokens: read, cache_creation_input_tokens: written, output_tokens: 100 };
    return this;
  }

  prompt(content: string | object[], origin: object = { kind: 'human' }): this {
    return this.line({ type: 'user', origin, message: { content } });
  }

  /** `call` overrides the usual model or usage. */
  answer(text: string, call: object = {}): this {
    return this.reply({ type: 'text', text }, 'end_turn', call);
  }

  fail(text = 'API Error: 529 Overloaded'): this {
    const content = [{ type: 'text', text }];
    return this.line({ type: 'assistant', isApiErrorMessage: true, message: { model: '<synthetic>', content } });
  }

  tool(name: string, input: object, content: string, failed = false, toolUseResult?: object, seconds = 0.5): this {
    const id = `toolu_${serial++}`;
    this.reply({ type: 'tool_use', id, name, input }, 'tool_use');
    this.wait(seconds);
    const result = { type: 'tool_result', tool_use_id: id, is_error: failed, content };
    return this.line({ type: 'user', toolUseResult, message: { content: [result] } });
  }

  spawn(description: string, prompt = 'Go ahead.'): Conversation {
    const agentId = `a${serial.toString(16).padStart(16, '0')}`;
    const meta = {
      agentType: 'Explore',
      description,
      toolUseId: `toolu_${serial}`,
      parentAgentId: this.id,
    };
    this.tool('Agent', { description, prompt, subagent_type: meta.agentType }, 'Started.', false, {
      status: 'async_launched',
      agentId,
    });
    const stem = join(this.shared.folder, 'subagents', `agent-${agentId}`);
    mkdirSync(dirname(stem), { recursive: true });
    writeFileSync(`${stem}.meta.json`, JSON.stringify(meta));
    return new Conversation(this.shared, `${stem}.jsonl`, agentId).prompt(prompt, {});
  }

  wake(other: Conversation, message: string): this {
    this.tool('SendMessage', { to: other.id, message }, 'Sent.', false, { success: true, resumedAgentId: other.id });
    other.prompt(message, this.id ? { kind: 'peer', senderTaskId: this.id, body: message } : { kind: 'coordinator' });
    return this;
  }

  private reply(block: object, stop_reason: string, call: object = {}): this {
    const id = serial++;
    this.shared.time += 1000;
    const message = { ...CALL, usage: this.usage, ...call, id: `msg_${id}`, stop_reason, content: [block] };
    return this.line({ type: 'assistant', requestId: `req_${id}`, message });
  }

  line(line: object): this {
    const stamp = { uuid: `line-${serial++}`, timestamp: new Date(this.shared.time++).toISOString() };
    appendFileSync(this.file, `${JSON.stringify({ ...line, ...stamp, sessionId: this.shared.session, ...PLACE })}\n`);
    return this;
  }
}

export const OVERVIEW = `#/session/${SESSION}`;

/** The counter works in three rounds: one in each turn, and one for the checker. */
export function twoTurns(home: string) {
  const main = Conversation.main(home).prompt('Count the stock.');
  const counter = main.spawn('Count the shelves', 'Count **every** shelf.');
  main.answer('Counting.');
  counter
    .tool('Bash', { command: 'wc -l stock.csv' }, 'Exit code 2\nno such file', true)
    .tool('Edit', { file_path: 'count.sh', old_string: 'set -e\nwc stock', new_string: 'set -e\nwc shelves' }, 'Done.')
    .answer('Twelve shelves.');

  main.prompt('Count again, and have it checked.').wake(counter, 'Once more, please.');
  counter.answer('Still twelve.');
  const checker = main.spawn('Check the count');
  main.answer('It is being checked.');
  checker.wake(counter, 'Did you count the cellar?').answer('I asked.');
  counter.wake(checker, 'Yes, the cellar too.').answer('I replied.');
  checker.tool('SendMessage', { to: 'ghost', message: 'Anyone there?' }, 'No.', false, { success: false }).fail();
  return { main, counter };
}

/** Forty agents with 24 children each. One of those fails, and another is by far the costliest. */
export function thousandAgents(home: string): Conversation {
  const main = Conversation.main(home, 7200).prompt('Survey everything.');
  for (let floor = 0; floor < 40; floor++) {
    const lead = main.spawn(`Floor ${floor}`);
    for (let shelf = 0; shelf < 24; shelf++) {
      const agent = lead.spawn(`Shelf ${floor}.${shelf}`).tool('Read', { file_path: 'shelf.csv' }, 'Full.');
      if (floor === 33 && shelf === 7) agent.fail();
      else
        agent.answer(
          'Full.',
          floor === 20 && shelf === 3 ? { usage: { input_tokens: 100_000, output_tokens: 1_000_000 } } : {},
        );
    }
    lead.answer('All full.');
  }
  return main.answer('Done.');
}

/** It reads 40,000 tokens at once, loses its cache in seven idle minutes, and is compacted. */
export function wasteful(home: string, secondsAgo = 900, session = SESSION): Conversation {
  const main = Conversation.main(home, secondsAgo, session).prompt('Find the fault.');
  main.caching(0, 10_000).tool('Read', { file_path: 'huge.log' }, `The log begins. ${'word '.repeat(32_000)}`);
  main.caching(10_000, 40_100).tool('Bash', { command: 'ls' }, 'huge.log');
  main.caching(50_100, 200).answer('It is in the log.');
  main.wait(420).prompt('Mend it.').caching(0, 50_500).answer('Mended.');
  main.line({ type: 'system', subtype: 'compact_boundary', compactMetadata: { trigger: 'auto', preTokens: 50_500 } });
  main.line({ type: 'user', isCompactSummary: true, message: { content: 'The story so far.' } });
  return main.prompt('Test it.').caching(10_000, 2000).answer('It works.');
}
