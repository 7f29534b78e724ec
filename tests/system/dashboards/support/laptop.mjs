// A developer's machine that sends usage records, in a time zone whose days do not begin on a full hour of UTC.
import { spawn } from 'node:child_process';
import { mkdirSync, readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { place } from './recordings.mjs';
import { required } from './sandbox.mjs';

export const ZONE = { TZ: 'NST3:30', offset: -210 };

export const tokenOf = (user) => `${user}:secret-of-${user}`;

export class Laptop {
  #sandbox;

  /** `otlp` holds the address and the CA of the Collector, and any other token than the user's. */
  constructor(sandbox, user, team, otlp) {
    this.#sandbox = sandbox;
    Object.assign(this, { user, team, otlp, home: sandbox.folder('laptops', user) });
    this.claude = join(this.home, '.claude');
    this.state = join(this.home, '.local/state/claude-agent-exporter');
    this.environment = { PATH: process.env.PATH, HOME: this.home, TMPDIR: this.home, TZ: ZONE.TZ };
    this.configure('');
  }

  /** Every laptop claims the same user, which its token must overrule. */
  configure(more) {
    const folder = this.#sandbox.folder('laptops', this.user, '.config/claude-agent-exporter');
    const config = `user = "somebody"
labels.team = ${JSON.stringify(this.team)}
[otlp]
logs_endpoint = "${this.otlp.url}"
${this.otlp.certificate ? `ca_file = "${this.otlp.certificate}"` : ''}
headers.Authorization = "Bearer ${this.otlp.token ?? tokenOf(this.user)}"
${more}`;
    writeFileSync(join(folder, 'config.toml'), config);
  }

  /** Makes a checkout with this `origin`, and returns the option that puts a recording there. */
  clone(origin, name) {
    const directory = join(this.home, name);
    mkdirSync(join(directory, '.git'), { recursive: true });
    writeFileSync(join(directory, '.git/config'), `[remote "origin"]\n\turl = ${origin}\n`);
    return { edit: (text) => text.replaceAll('/home/dev/shop', directory) };
  }

  /** Writes a recording as work that began at `start`, and returns its files. */
  work(recording, start, options) {
    mkdirSync(this.claude, { recursive: true });
    const files = () => readdirSync(this.claude, { recursive: true }).map((path) => join(this.claude, path));
    const before = files();
    place(recording, this.claude, start, options);
    return files().filter((file) => !before.includes(file) && statSync(file).isFile());
  }

  /** Writes a file as if that had been at `time`. */
  saved(file, text, time) {
    writeFileSync(file, text);
    utimesSync(file, time, time);
  }

  run(...args) {
    return this.#sandbox.run(required('EXPORTER_BIN'), args, this.environment);
  }

  /** Starts a command in a process group of its own. `kill` ends that without warning. */
  start(test, ...args) {
    const child = spawn(required('EXPORTER_BIN'), args, { env: this.environment, stdio: 'ignore', detached: true });
    const ended = new Promise((resolve) => child.on('close', resolve));
    const kill = () => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
      return ended;
    };
    test.after(kill);
    return { kill };
  }

  async groups(...flags) {
    return JSON.parse(await this.run('report', '--json', ...flags)).groups;
  }
}
