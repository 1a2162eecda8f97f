// What pg_isready does: it begins to log in, and any answer passes but "cannot connect now".
import { type Connection, overheard } from '../../net/connection.js';
import { Failure } from '../../net/failure.js';
import { type Attempt, proberOf } from '../attempt.js';
import type { PostgresHandler, Prober, Target } from '../types.js';
import { type Framing, notSpeaking, readMessages } from './messages.js';

const VERSION_3 = 0x0003_0000;
const SSL_REQUEST = Buffer.from('0000000804d2162f', 'hex');
const TERMINATE = Buffer.from('X\0\0\0\x04', 'latin1');
const CANNOT_CONNECT_NOW = '57P03';
/** Among other things, what a server says whose pg_hba.conf allows only TLS. */
const NOT_AUTHORIZED = '28000';
const LOGGED_IN = 'logged in';
const ASKED_FOR_PASSWORD = 'asked for a password';

const FRAMING: Framing = {
  protocol: 'PostgreSQL',
  lengthOf: (bytes) => {
    if (bytes.length < 5) return undefined;
    // A server that cannot fork says so in a form that has no length.
    if (bytes[0] === 0x45 && bytes[1] !== 0) throw new Failure('PostgreSQL cannot start a process for the connection');
    if (bytes.readUInt32BE(1) < 4) throw notSpeaking(FRAMING);
    return 1 + bytes.readUInt32BE(1);
  },
};

export function postgresProber({ user, database }: PostgresHandler, target: Target): Prober {
  const settings = ['user', user, 'database', database ?? user, 'application_name', 'nsprobe'];
  const startup = Buffer.from(`${'\0'.repeat(8)}${settings.join('\0')}\0\0`);
  startup.writeUInt32BE(startup.length);
  startup.writeUInt32BE(VERSION_3, 4);
  // TLS costs more than all the rest, so it is tried only on a server that has logged a refusal without it.
  let triesTls = false;

  return proberOf(target, async (attempt) => {
    const answer =
      (triesTls && (await beginOverTls(attempt, startup, target))) ||
      (await begin(attempt.connect(), attempt, startup));
    if (answer === CANNOT_CONNECT_NOW) {
      throw new Failure('PostgreSQL is rejecting connections: it is starting, recovering or shutting down');
    }
    triesTls ||= answer === NOT_AUTHORIZED;
    return 'PostgreSQL is accepting connections';
  });
}

/** Gives an error's SQLSTATE, or how far the login came. */
function begin(connection: Connection, attempt: Attempt, startup: Buffer): Promise<string> {
  let isAuthenticated = false;
  connection.write(startup);
  return readMessages(overheard(connection, attempt.onReply), FRAMING, (message) => {
    const [type, body] = [message.toString('latin1', 0, 1), message.subarray(5)];
    if (type === 'E') return sqlStateIn(body);
    if (type === 'R' && body.length >= 4) {
      isAuthenticated = body.readUInt32BE() === 0;
      // A client that hangs up when it is asked for a password is not logged.
      return isAuthenticated ? undefined : ASKED_FOR_PASSWORD;
    }
    if (!isAuthenticated && type !== 'N' && type !== 'v') throw notSpeaking(FRAMING);
    if (type !== 'Z') return undefined;
    connection.write(TERMINATE);
    return LOGGED_IN;
  });
}

function sqlStateIn(fields: Buffer): string {
  const state = /(?:^|\0)C(\w{5})\0/.exec(fields.toString('latin1'))?.[1];
  if (!state) throw notSpeaking(FRAMING);
  return state;
}

/** Gives undefined if TLS fails, since pg_isready then goes on without it. */
async function beginOverTls(attempt: Attempt, startup: Buffer, { hostname }: Target): Promise<string | undefined> {
  const { overTls } = await import('../tls.js');
  const plain = attempt.connect();
  try {
    plain.write(SSL_REQUEST);
    const choice = await readMessages(plain, { ...FRAMING, lengthOf: () => 1 }, (byte) => byte.toString());
    if (choice === 'N') return await begin(plain, attempt, startup);
    if (choice !== 'S') return undefined;
    return await overTls(plain, attempt, { hostname, lingers: true }, (secure) => begin(secure, attempt, startup));
  } catch (error) {
    if (plain.isConnected && error instanceof Failure && error.kind !== 'timeout') return undefined;
    throw error;
  }
}
