import { proberOf } from './attempt.js';
import { BodyScan } from './body-scan.js';
import type { Reader } from './connection.js';
import { Failure, type FailureKind } from './failure.js';
import type { Prober, Target, TcpHandler } from './types.js';

const LINGER_MS = 100;

export function tcpProber(handler: TcpHandler, target: Target): Prober {
  if (!handler.send && !handler.contains) {
    return proberOf(target, (attempt) => attempt.knock().then(() => 'connected'));
  }
  const send = handler.send ? Buffer.from(handler.send) : undefined;
  const wanted = handler.contains ? Buffer.from(handler.contains) : undefined;

  return proberOf(target, async (attempt) => {
    const connection = await attempt.connect(target.port, !wanted);
    if (send) connection.write(send);
    try {
      attempt.waitingFor = 'the text of expect.contains';
      if (wanted) await connection.read(lookingFor(wanted));
      return wanted ? 'the reply holds the expected text' : 'connected and sent';
    } finally {
      await connection.hangUp(Math.min(LINGER_MS, attempt.remainingMs));
    }
  });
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
