// A real VictoriaLogs with the settings of the Compose stack, and the readers' proxy before it.
import { join } from 'node:path';
import { shipped } from './prometheus.mjs';
import { freeAddress, get, ROOT, server } from './sandbox.mjs';

export const READER_TOKEN = 'token-of-the-reader';
/** As the team's Collector sets them. */
const STREAM_FIELDS = shipped('team/collector.yaml').exporters['otlp_http/logs'].headers['VL-Stream-Fields'];

/** With `storageNodes`, it is a cluster. */
export async function startVictoriaLogs(sandbox, { storageNodes = 0 } = {}) {
  const { command, environment } = shipped('compose.yaml').services.victorialogs;
  const listening = async (program, flags, environment) => {
    const address = await freeAddress();
    const ready = () => get(`http://${address}/health`);
    await sandbox.start(server(program), [...flags, `-httpListenAddr=${address}`], { ready, environment });
    return address;
  };
  const storage = (name) =>
    listening('victoria-logs', [...command, `-storageDataPath=${sandbox.folder(name)}`], environment);

  const nodes = await Promise.all(Array.from({ length: storageNodes }, (_, index) => storage(`logs-${index}`)));
  const front = nodes.length ? listening('victoria-logs', [`-storageNode=${nodes}`], environment) : storage('logs');
  const url = `http://${await front}`;
  const readers = await listening('vmauth', [`-auth.config=${join(ROOT, 'deploy/team/readers.yaml')}`], {
    READER_TOKEN,
    LOGS_URL: url,
  });

  const read = (path, parameters) =>
    get(`http://${readers}/select/logsql/${path}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${READER_TOKEN}` },
      body: new URLSearchParams(parameters),
    });
  return {
    url,
    otlp: `${url}/insert/opentelemetry`,
    readers: `http://${readers}`,
    nodes: nodes.map((address) => `http://${address}`),
    read,
    rows: async (query, parameters) =>
      (await read('query', { query, ...parameters })).split('\n').filter(Boolean).map(JSON.parse),
    /** Writes rows as the Collector would, to one storage node if that is given. */
    insert: (rows, node = url) =>
      get(`${node}/insert/jsonline?_stream_fields=${STREAM_FIELDS}`, {
        method: 'POST',
        headers: { 'content-type': 'application/stream+json' },
        body: rows.map((row) => JSON.stringify(row)).join('\n'),
      }),
    /** What it has taken can be found after a second or two, or after this. */
    async flush() {
      for (const each of [url, ...this.nodes]) await get(`${each}/internal/force_flush`);
    },
  };
}
