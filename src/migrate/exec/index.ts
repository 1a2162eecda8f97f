import type { V1Container } from '@kubernetes/client-node';
import { quote } from '../../util/printable.js';
import type { SecretMounts } from '../secret-mounts.js';
import { NoHandlerWouldDo, throwUnconvertible, Unconvertible } from '../unconvertible.js';
import {
  MYSQL_PASSWORD,
  translateMongoShell,
  translateMysqladmin,
  translatePgIsready,
  translateRedisCli,
} from './database-clients.js';
import { Environment, withinLimit, withoutMarks } from './environment.js';
import { translateGrpcHealthProbe } from './grpc-health-probe.js';
import { translateCurl, translateWget } from './http-clients.js';
import { callIn, DEV_TCP, programName } from './shell.js';
import { translateDevTcp, translateNetcat } from './sockets.js';
import { type Call, shorter, type Translation, type Translator } from './translation.js';

interface Client {
  readonly name: RegExp;
  readonly handler: string;
  readonly translate: Translator;
}

const CLIENTS: readonly Client[] = [
  { name: /^pg_isready$/, handler: 'postgres', translate: translatePgIsready },
  { name: /^(mysqladmin|mariadb-admin)$/, handler: 'mysql', translate: translateMysqladmin },
  { name: /^(redis|valkey|keydb)-cli$/, handler: 'redis', translate: translateRedisCli },
  { name: /^mongo(sh)?$/, handler: 'mongodb', translate: translateMongoShell },
  { name: /^curl$/, handler: 'httpGet', translate: translateCurl },
  { name: /^wget$/, handler: 'httpGet', translate: translateWget },
  { name: /^(nc|ncat|netcat)$/, handler: 'tcpSocket', translate: translateNetcat },
  { name: new RegExp(`^${DEV_TCP}$`), handler: 'tcpSocket', translate: translateDevTcp },
  { name: /^grpc[_-]health[_-]probe(-linux-\w+)?$/, handler: 'grpc', translate: translateGrpcHealthProbe },
];

/** They run queries, which no handler does. */
const QUERY_CLIENTS = [
  { name: /^psql$/, handler: 'postgres' },
  { name: /^(mysql|mariadb)$/, handler: 'mysql' },
];

/** By handler: how its clients are told to connect in a way that no handler can. Bounded, for long commands. */
const NOT_TCP: Partial<Record<string, RegExp>> = {
  httpGet: /--(abstract-)?unix-socket|--http3-only/,
  tcpSocket: /\b(nc|ncat|netcat)\s+(-\S+\s+){0,16}(-[a-zA-Z]*[uU]|--udp|--unixsock)/,
  grpc: /unix(-abstract)?:/,
  redis: /-cli\b[^|;&]{0,256}\s-s\s/,
  mongodb: /\.sock\b/,
};

/** Throws Unconvertible unless the command is one whose verdict an annotation can give. */
export function translateCommand(
  command: readonly string[],
  container: V1Container,
  mounts: SecretMounts,
): Translation {
  const environment = new Environment(container, mounts);
  try {
    withoutMarks(withinLimit(command.join(' ')));
    const words = command.map((word) => environment.expandAsKubelet(word));
    withinLimit(words.join(' '));
    return translateCall(callIn(words, environment), environment);
  } catch (error) {
    if (!(error instanceof Unconvertible)) throw error;
    throwUnconvertible(
      environment.describe(error.message) + (error instanceof NoHandlerWouldDo ? '' : hintFor(command)),
    );
  }
}

function translateCall(call: Call, environment: Environment): Translation {
  const client = CLIENTS.find(({ name }) => name.test(call.program));
  // Only the first word: a whole command line in one string may hold a secret.
  if (!client)
    throwUnconvertible(
      `it runs ${quote(programName(call.program.split(/[\s=]/)[0]))}, not a plain call of a known client`,
    );
  if (call.input !== undefined && client.handler !== 'tcpSocket')
    throwUnconvertible(`it pipes text into ${call.program}`);

  const { fields, timeout, caveats, stricter = [] } = client.translate(call, environment);
  const text = JSON.stringify(fields);
  environment.requireKnown(text);
  if (/\$\(\w+\)/.test(text)) throwUnconvertible('it depends on a $(variable) that env gives no literal for');
  return {
    fields,
    timeout: shorter(timeout, call.timeout),
    caveats: [...caveats, ...environment.caveats],
    stricter: [...stricter, ...environment.stricter],
  };
}

function hintFor(command: readonly string[]): string {
  const words = command.join(' ').slice(0, 16_384);
  const programs = new Set(words.match(/(?<![\w.-])[\w-]+(?=\s|$)/g));
  const client = [...CLIENTS, ...QUERY_CLIENTS].find(({ name }) => [...programs].some((word) => name.test(word)));
  if (client?.handler === 'mysql' && MYSQL_PASSWORD.test(words)) return '';
  if (client && NOT_TCP[client.handler]?.test(words)) return '; it uses a Unix socket or UDP, and nsprobe only TCP';
  const proviso = client?.handler === 'mysql' ? 'its user needs no password and ' : '';
  return client ? `; the ${client.handler} handler would do, if ${proviso}its verdict is enough` : '';
}
