// PING, after AUTH if there is a password. Valkey and KeyDB speak the same protocol.
import { type Connection, overheard } from '../../net/connection.js';
import { Failure } from '../../net/failure.js';
import { type Attempt, proberOf } from '../attempt.js';
import { withOptionalTls } from '../optional-tls.js';
import { secretIn, type Secrets } from '../secrets.js';
import type { Prober, RedisHandler, Target } from '../types.js';
import { type Framing, notSpeaking, readMessages } from './messages.js';

const MAX_LINE_BYTES = 4096;

/** By how the error begins. */
const CAUSES = new Map([
  ['LOADING', 'is loading its data'],
  ['MASTERDOWN', 'is a replica that has lost its primary'],
  ['BUSY', 'is busy running a script'],
  ['NOAUTH', 'needs a password: set redis.passwordFile'],
  ['WRONGPASS', 'refuses the user name or the password'],
  ['ERR invalid password', 'refuses the user name or the password'],
  ['NOPERM', 'does not let this user PING'],
  ['MISCONF', 'cannot save its data'],
  ['DENIED', 'is in protected mode: set host: localhost'],
  ['ERR max number of clients', 'has too many clients'],
]);

const FRAMING: Framing = {
  protocol: 'Redis',
  lengthOf: (bytes) => {
    if (!'+-'.includes(bytes.toString('latin1', 0, 1))) throw notSpeaking(FRAMING);
    const end = bytes.indexOf('\n');
    if (end < 0 && bytes.length > MAX_LINE_BYTES) throw notSpeaking(FRAMING);
    return end < 0 ? undefined : end + 1;
  },
};

export async function redisProber(handler: RedisHandler, target: Target, secrets: Secrets): Promise<Prober> {
  const { username, passwordFile, tls } = handler;
  const password = passwordFile === undefined ? '' : secretIn(secrets, passwordFile);
  const user = username === undefined ? [] : [username];
  // Charts give an empty password to turn authentication off.
  const auth = password.length > 0 || username !== undefined ? [commandOf('AUTH', ...user, password)] : [];
  const request = Buffer.concat([...auth, commandOf('PING')]);

  const ping = (connection: Connection, attempt: Attempt): Promise<string> => {
    let repliesDue = auth.length + 1;
    connection.write(request);
    return readMessages(overheard(connection, attempt.onReply), FRAMING, (line) => {
      const reply = line.toString('latin1').trimEnd();
      const [, cause] = [...CAUSES].find(([start]) => reply.startsWith(`-${start}`)) ?? [];
      if (cause) throw new Failure(`Redis ${cause}`);
      // A server that has no password rejects AUTH, and still answers PING.
      if (--repliesDue > 0) return undefined;
      if (reply !== '+PONG') throw new Failure('Redis answers PING with something other than PONG');
      return 'Redis answers PONG';
    });
  };
  return proberOf(target, await withOptionalTls(tls, target, secrets, ping));
}

function commandOf(...words: (string | Buffer)[]): Buffer {
  const parts = words.flatMap((word) => [`$${Buffer.byteLength(word)}\r\n`, word, '\r\n']);
  return Buffer.concat([`*${words.length}\r\n`, ...parts].map((part) => Buffer.from(part)));
}
