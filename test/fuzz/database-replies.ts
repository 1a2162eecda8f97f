import {
  mongodbMessage,
  MYSQL_GREETING,
  mysqlPacket,
  postgresError,
  postgresMessage,
} from '../support/probes/database-messages.js';
import type { Random } from './random.js';
import { mangle } from './replies.js';

const POSTGRES = [
  [postgresMessage('R', '\0\0\0\0'), postgresMessage('S', 'a\0b\0'), postgresMessage('Z', 'I')],
  [postgresMessage('N', 'Mhello\0\0'), postgresMessage('R', '\0\0\0\x0aSCRAM-SHA-256\0\0')],
  [postgresError('57P03')],
  [postgresError('28000')],
];

const MYSQL = [
  [MYSQL_GREETING, mysqlPacket(2, '\0\0\0\x02\0\0\0')],
  [MYSQL_GREETING, mysqlPacket(2, '\xfeclient_ed25519\0salt'), mysqlPacket(4, '\xff\x15\x04#28000denied')],
  [MYSQL_GREETING, mysqlPacket(2, '\x01\x04'), mysqlPacket(4, '\x01\x04')],
  [mysqlPacket(0, '\xff\x10\x04Too many connections')],
];

const REDIS = ['+PONG\r\n', '+PONG\r\n', '-LOADING wait\r\n', '-ERR x\r\n', '$4\r\nPONG\r\n'];

const MONGODB = [
  [{ ok: 1, isWritablePrimary: true, localTime: new Date(0), topologyVersion: { counter: 1n }, hosts: ['a', /b/] }],
  [{ ok: 1, secondary: false, id: Buffer.alloc(12) }],
  [
    { ok: 0, code: 59 },
    { ok: 1, ismaster: true },
  ],
].map((documents) => documents.map(mongodbMessage));

const oneOf = (replies: Buffer[][]) => (random: Random) => mangle(random, Buffer.concat(random.pick(replies)));

export const postgresReply = oneOf(POSTGRES);
export const mysqlReply = oneOf(MYSQL);
export const redisReply = oneOf(REDIS.map((line) => [Buffer.from(line)]));
export const mongodbReply = oneOf(MONGODB);
