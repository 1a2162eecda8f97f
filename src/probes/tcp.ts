import { type Connection, overheard, type Reader } from '../net/connection.js';
import { Failure, type FailureKind } from '../net/failure.js';
import { type Attempt, proberOf } from './attempt.js';
import { BodyScan } from './body-scan.js';
import { withOptionalTls } from './optional-tls.js';
import type { Secrets } from './secrets.js';
import type { Prober, Target, TcpHandler } from './types.js';

export async function tcpProber(handler: TcpHandler, target: Target, secrets: Secrets): Promise<Prober> {
  const send = handler.send ? Buffer.from(handler.send) : undefined;
  const wanted = handler.contains ? Buffer.from(handler.contains) : undefined;
  const exchange = async (connection: Connection, attempt: Attempt): Promise<string> => {
    if (send) connection.write(send);
    if (!wanted) return send ? 'connected and sent' : 'connected';
    attempt.waitFor('the text of expect.contains');
    await overheard(connection, attempt.onReply).read(lookingFor(wanted));
    return 'the reply holds the expected text';
  };

  if (handler.tls) return proberOf(target, await withOptionalTls(handler.tls, target, secrets, exchange));
  if (!send && !wanted) return proberOf(target, knock);
  return proberOf(target, async (attempt) => {
    const connection = attempt.connect(target.port, wanted ? 'exchange' : 'send');
    try {
      const detail = await exchange(connection, attempt);
      await connection.connected();
      return detail;
    } finally {
      await attempt.linger(connection.hangUp());
    }
  });
}

async function knock(attempt: Attempt): Promise<string> {
  await attempt.connect(undefined, 'knock').connected();
  return 'connected';
}

function lookingFor(wanted: Buffer): Reader {
  const scan = new BodyScan(wanted);
  const lacksText = (kind: FailureKind): Failure => new Failure('the reply lacks the text of expect.contains', kind);
  return {
    onData: (chunk) => {
      scan.add(chunk);
      if (scan.full && !scan.found) throw lacksText('bad-answer');
      return !scan.found;
    },
    onEnd: () => {
      throw lacksText('hung-up');
    },
  };
}
