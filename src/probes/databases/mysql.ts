// What `mysqladmin ping` does: it logs in, and passes even if the server refuses it, since the server has answered.
// A server blocks a host whose handshakes are cut short, so this one is taken to its end, with an empty password.
import { overheard } from '../../net/connection.js';
import { proberOf } from '../attempt.js';
import type { MysqlHandler, Prober, Target } from '../types.js';
import { type Framing, notSpeaking, readMessages } from './messages.js';

const HEADER_BYTES = 4;
const PACKET = { ok: 0x00, moreData: 0x01, greeting: 0x0a, switchPlugin: 0xfe, error: 0xff } as const;
/** LONG_PASSWORD, PROTOCOL_41, SECURE_CONNECTION and PLUGIN_AUTH. */
const CAPABILITIES = 0x0000_0001 | 0x0000_0200 | 0x0000_8000 | 0x0008_0000;
const UTF8 = 33;
const QUIT = Buffer.of(0x01);
const MAX_PACKETS = 6;
/** MariaDB counts an answer of the wrong length to these plugins as a broken handshake. */
const ANSWER_BYTES = new Map([['client_ed25519', 64]]);

const REFUSALS = new Map([
  [1040, 'it has too many connections'],
  [1045, 'it denies access'],
  [1129, 'it has blocked the address'],
  [1130, 'it allows no user from the address'],
]);

const FRAMING: Framing = {
  protocol: 'MySQL',
  lengthOf: (bytes) => (bytes.length < HEADER_BYTES ? undefined : HEADER_BYTES + bytes.readUIntLE(0, 3)),
};

export function mysqlProber({ user }: MysqlHandler, target: Target): Prober {
  // The fixed fields, the user, an empty password, and a plugin. The server asks for another if it needs one.
  const login = Buffer.from(`${'\0'.repeat(32)}${user}\0\0mysql_native_password\0`);
  login.writeUInt32LE(CAPABILITIES);
  login.writeUInt32LE(2 ** 24, 4);
  login.writeUInt8(UTF8, 8);

  return proberOf(target, async (attempt) => {
    const connection = attempt.connect();
    let count = 0;
    return readMessages(overheard(connection, attempt.onReply), FRAMING, (packet) => {
      const [sequence, body] = [packet.readUInt8(3), packet.subarray(HEADER_BYTES)];
      const isFirst = ++count === 1;
      if (body[0] === PACKET.error && body[1] !== undefined && body[2] !== undefined) return refusalIn(body);
      if (isFirst !== (body[0] === PACKET.greeting) || count > MAX_PACKETS) throw notSpeaking(FRAMING);
      if (body[0] === PACKET.ok) {
        connection.write(packetOf(0, QUIT));
        return 'MySQL is alive';
      }
      connection.write(packetOf(sequence + 1, isFirst ? login : emptyPasswordFor(body)));
      return undefined;
    });
  });
}

function refusalIn(error: Buffer): string {
  const code = error.readUInt16LE(1);
  return `MySQL is alive, although ${REFUSALS.get(code) ?? `it answers with error ${code}`}`;
}

function emptyPasswordFor(request: Buffer): Buffer {
  if (request[0] !== PACKET.switchPlugin && request[0] !== PACKET.moreData) throw notSpeaking(FRAMING);
  return Buffer.alloc(ANSWER_BYTES.get(request.toString('latin1', 1, request.indexOf(0))) ?? 0);
}

function packetOf(sequence: number, body: Buffer): Buffer {
  const header = Buffer.of(0, 0, 0, sequence);
  header.writeUIntLE(body.length, 0, 3);
  return Buffer.concat([header, body]);
}
