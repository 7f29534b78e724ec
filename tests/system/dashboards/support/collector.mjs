// A real Collector, with the shipped team configuration.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { shipped } from './prometheus.mjs';
import { freeAddress, ROOT, server } from './sandbox.mjs';

export const dial = (address) => connect(Number(address.split(':')[1]), '127.0.0.1');

/**
 * `tokens` are the lines of its file of tokens. A signal that `endpoints` leaves out goes to a closed port. At the
 * address `grpc` it takes that protocol too, on the same terms.
 */
export async function startCollector(sandbox, tokens, endpoints, grpc) {
  const secrets = sandbox.folder('secrets');
  const certificate = join(secrets, 'cert.pem');
  writeFileSync(join(secrets, 'tokens'), tokens.map((line) => `${line}\n`).join(''));
  await sandbox.run('openssl', [
    ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', '-subj', '/CN=collector'],
    ...['-addext', 'subjectAltName=IP:127.0.0.1', '-addext', 'basicConstraints=critical,CA:FALSE'],
    ...['-keyout', join(secrets, 'key.pem'), '-out', certificate],
  ]);
  const [address, nowhere] = [await freeAddress(), `http://${await freeAddress()}`];
  const flags = [
    '--config',
    join(ROOT, 'deploy/team/collector.yaml'),
    '--set',
    'service::telemetry::metrics::level=none',
  ];
  if (grpc) {
    const protocols = { grpc: { ...shipped('team/collector.yaml').receivers.otlp.protocols.http, endpoint: grpc } };
    flags.push('--config', `yaml:${JSON.stringify({ receivers: { otlp: { protocols } } })}`);
  }
  await sandbox.start(server('collector'), flags, {
    environment: {
      COLLECTOR_SECRETS: secrets,
      COLLECTOR_ADDRESS: address,
      LOGS_ENDPOINT: endpoints.logs ?? nowhere,
      METRICS_ENDPOINT: endpoints.metrics ?? nowhere,
      TRACES_ENDPOINT: endpoints.traces ?? nowhere,
    },
    ready: async () => {
      const socket = dial(address);
      await once(socket, 'connect');
      socket.destroy();
    },
  });
  return { address, certificate };
}
