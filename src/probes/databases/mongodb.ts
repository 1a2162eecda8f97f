// The `hello` command, with which every driver begins. It needs no login.
import { deserialize, type Document, serialize } from 'bson';
import { type Connection, overheard } from '../../net/connection.js';
import { Failure } from '../../net/failure.js';
import { type Attempt, proberOf } from '../attempt.js';
import { withOptionalTls } from '../optional-tls.js';
import type { Secrets } from '../secrets.js';
import type { MongodbHandler, Prober, Target } from '../types.js';
import { type Framing, notSpeaking, readMessages } from './messages.js';

const OP_MSG = 2013;
/** The length, two IDs, the opcode, the flags, and the kind of the one section. */
const HEADER_BYTES = 21;
const COMMAND_NOT_FOUND = 59;
const SHUTDOWN_IN_PROGRESS = 91;

const FRAMING: Framing = {
  protocol: 'MongoDB',
  lengthOf: (bytes) => {
    if (bytes.length < HEADER_BYTES) return undefined;
    if (bytes.readUInt32LE(12) !== OP_MSG || bytes.readUInt32LE() < HEADER_BYTES) throw notSpeaking(FRAMING);
    return bytes.readUInt32LE();
  },
};

const HELLO = messageOf('hello');
/** Its name before 4.4. */
const IS_MASTER = messageOf('isMaster');

export async function mongodbProber({ role, tls }: MongodbHandler, target: Target, secrets: Secrets): Promise<Prober> {
  const greet = (connection: Connection, attempt: Attempt): Promise<string> => {
    let mayBeOld = true;
    connection.write(HELLO);
    return readMessages(overheard(connection, attempt.onReply), FRAMING, (message) => {
      const reply = documentIn(message);
      if (reply['code'] !== COMMAND_NOT_FOUND || !mayBeOld) return judge(reply, role);
      mayBeOld = false;
      connection.write(IS_MASTER);
      return undefined;
    });
  };
  return proberOf(target, await withOptionalTls(tls, target, secrets, greet));
}

function judge(reply: Record<string, unknown>, role: MongodbHandler['role']): string {
  const { ok, code, isWritablePrimary, ismaster, secondary } = reply;
  if (code === SHUTDOWN_IN_PROGRESS) throw new Failure('MongoDB is shutting down');
  if (ok !== 1) throw new Failure(`MongoDB answers with an error${typeof code === 'number' ? ` (${code})` : ''}`);
  if (role === 'any') return 'MongoDB answers';
  if ((isWritablePrimary ?? ismaster) === true) return `MongoDB is ${role}`;
  if (secondary !== true) throw new Failure('MongoDB is neither a primary nor a secondary');
  if (role === 'primary') throw new Failure('MongoDB is a secondary');
  return `MongoDB is ${role}`;
}

function messageOf(command: string): Buffer {
  const message = Buffer.concat([Buffer.alloc(HEADER_BYTES), serialize({ [command]: 1, $db: 'admin' })]);
  message.writeUInt32LE(message.length);
  message.writeUInt32LE(OP_MSG, 12);
  return message;
}

function documentIn(message: Buffer): Document {
  // Nested documents stay bytes, and no pattern is compiled. A checksum may follow the document.
  const options = { raw: true, bsonRegExp: true, allowObjectSmallerThanBufferSize: true };
  try {
    return deserialize(message.subarray(HEADER_BYTES), options);
  } catch {
    throw notSpeaking(FRAMING);
  }
}
