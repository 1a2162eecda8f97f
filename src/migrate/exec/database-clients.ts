import { DEFAULT_PORTS } from '../../spec/handlers.js';
import { NoHandlerWouldDo, throwUnconvertible } from '../unconvertible.js';
import type { Environment } from './environment.js';
import { type Flags, readFlags } from './flags.js';
import { type Call, expectOutput, ownHost, portNumber, seconds, type Translation } from './translation.js';

const OVER_TCP = 'this connects over TCP, where the command used a Unix socket: the server must listen on loopback';
/** The ways in which a command line gives MySQL's clients a password. */
export const MYSQL_PASSWORD = /(^|[\s"'+])(-s?p|--(loose[-_])?pass|--defaults-(extra-)?file|--login-path|MYSQL_PWD=)/;
const WOULD_LOCK = 'a password, which the mysql handler cannot send: its failed logins could lock the account';
const MONGO_PING = /^db\.(adminCommand|runCommand)\((["']ping["']|\{["']?ping["']?:1\})\)(\.ok)?;?$/;

export function translatePgIsready(call: Call, environment: Environment): Translation {
  const flags = readFlags(call.program, call.args, 'host/h= port/p= username/U= dbname/d= timeout/t= quiet/q');
  if (flags.operands.length > 0) throwUnconvertible('pg_isready is given more than flags');
  // Its other messages end in "rejecting connections" and "no response".
  if (call.wanted !== undefined && !/^accepting( connections)?$/.test(call.wanted)) expectOutput(call);
  for (const name of ['PGHOSTADDR', 'PGSERVICE'])
    if (environment.exported(name)) throwUnconvertible(`${name} chooses its server`);
  const setting = (flag: string, variable: string): string => flags.last(flag) ?? environment.exported(variable) ?? '';
  // The server answers for a user and a database that do not exist, so a name that is a secret can go.
  const [user, database] = [setting('username', 'PGUSER'), setting('dbname', 'PGDATABASE')].map((name) =>
    environment.isSecret(name) ? '' : environment.withGuesses(name).replace(/^dbname=(?=\S+$)/, ''),
  );
  if (/=|:\/\//.test(database ?? '')) throwUnconvertible('pg_isready is given a connection string');

  const host = setting('host', 'PGHOST');
  const overSocket = host === '' || host.startsWith('/');
  const address = addressOf('postgres', overSocket ? 'localhost' : host, setting('port', 'PGPORT'), environment);
  const namesSecret = environment.isSecret(setting('username', 'PGUSER') + setting('dbname', 'PGDATABASE'));
  return {
    fields: { postgres: { ...address, ...(user && { user }), ...(database && { database }) } },
    timeout: seconds(flags.last('timeout') ?? '3'),
    caveats: namesSecret ? ['a name from a Secret is not copied: set user and database if the server logs this'] : [],
    stricter: overSocket ? [OVER_TCP] : [],
  };
}

function refusePassword(call: Call, environment: Environment): void {
  if (MYSQL_PASSWORD.test(call.args.join(' ')) || environment.exported('MYSQL_PWD')) {
    throw new NoHandlerWouldDo(`it has ${WOULD_LOCK}`);
  }
  const { envFrom = [], volumeMounts = [] } = environment.container;
  if (envFrom.some(({ prefix = '' }) => 'MYSQL_PWD'.startsWith(prefix))) {
    throw new NoHandlerWouldDo(`envFrom may set MYSQL_PWD, ${WOULD_LOCK}`);
  }
  if (volumeMounts.some(({ mountPath }) => /\/\.my(login)?\.cnf$/.test(mountPath))) {
    throw new NoHandlerWouldDo(`a mounted .my.cnf or .mylogin.cnf may hold ${WOULD_LOCK}`);
  }
}

export function translateMysqladmin(call: Call, environment: Environment): Translation {
  refusePassword(call, environment);
  const known = 'host/h= port/P= user/u= socket/S= protocol= silent/s connect-timeout= connect_timeout= no-defaults';
  const flags = readFlags(call.program, call.args, known);
  const command = flags.operands.join(' ');
  if (command !== 'ping' && command !== 'status')
    throwUnconvertible(`${call.program} is asked for more than ping or status`);
  expectOutput(call, command === 'ping' && !flags.has('silent') ? 'mysqld is alive' : '');
  if (startsWithFlag(environment, /^--skip[-_]networking/))
    throwUnconvertible('the server is started with --skip-networking');

  const host = flags.last('host') ?? environment.exported('MYSQL_HOST') ?? 'localhost';
  const overSocket = host === 'localhost' && flags.last('protocol')?.toLowerCase() !== 'tcp';
  const port = flags.last('port') ?? environment.exported('MYSQL_TCP_PORT') ?? '';
  const named = flags.last('user') ?? '';
  const user = environment.isSecret(named) ? '' : environment.withGuesses(named);
  const caveats = ['it logs in with no password, which MariaDB logs if it is refused: name a user that needs none'];
  if (command === 'status' || call.wanted !== undefined) {
    caveats.unshift('looser: like a plain ping, it passes when the server denies access or has too many connections');
  }
  return {
    fields: { mysql: { ...addressOf('mysql', host, port, environment), ...(user && { user }) } },
    caveats,
    stricter: overSocket ? [OVER_TCP] : [],
  };
}

export function translateRedisCli(call: Call, environment: Environment): Translation {
  const known = 'host/h= port/p= pass/a= user= no-auth-warning raw error/e cluster/c tls insecure sni=';
  const flags = readFlags(call.program, call.args, known);
  // A flag after the command would be an argument of it.
  if (flags.operands.length !== 1 || call.args.at(-1)?.toUpperCase() !== 'PING') {
    throwUnconvertible(`${call.program} is asked for more than ping`);
  }
  if (call.wanted !== undefined && call.wanted !== 'PONG') expectOutput(call);
  const tls = redisTls(call, flags);

  const valkeys = call.program === 'valkey-cli' ? environment.exported('VALKEYCLI_AUTH') : undefined;
  const password = flags.last('pass') ?? valkeys ?? environment.exported('REDISCLI_AUTH');
  const passesOnErrors = call.wanted === undefined && !flags.has('error');
  if (password === undefined && mayHavePassword(environment)) {
    throwUnconvertible('the server may have a password, which the command is not seen to give');
  }
  const username = password && flags.last('user');
  const redis = {
    ...addressOf('redis', flags.last('host') ?? '127.0.0.1', flags.last('port') ?? '', environment),
    ...(username && { username }),
    ...(password && { passwordFile: environment.fileFor(password) }),
  };
  const stricter = `only PONG passes, where ${call.program} also exits 0 while the server is loading or wants a password`;
  return {
    fields: { redis, ...tls },
    caveats: [],
    stricter: passesOnErrors ? [stricter] : [],
  };
}

function redisTls({ program }: Call, flags: Flags): object {
  if (!flags.has('tls')) return {};
  if (!flags.has('insecure')) throwUnconvertible(`${program} verifies the certificate`);
  const serverName = flags.last('sni');
  return { tls: serverName ? { serverName } : {} };
}

export function translateMongoShell(call: Call, environment: Environment): Translation {
  const known = `eval= host= port= quiet norc username/u= password/p= authenticationDatabase= tls ssl
    tlsAllowInvalidCertificates sslAllowInvalidCertificates`;
  if (call.args.some((arg) => /^-\w\w/.test(arg)))
    throwUnconvertible(`${call.program} is given a long flag with one dash`);
  const flags = readFlags(call.program, call.args, known);
  if (!MONGO_PING.test(flags.all('eval').join(';').replace(/\s/g, '')))
    throwUnconvertible('it evaluates more than a ping');
  expectOutput(call);
  const isSecure = flags.has('tls') || flags.has('ssl');
  if (isSecure && !flags.has('tlsAllowInvalidCertificates') && !flags.has('sslAllowInvalidCertificates')) {
    throwUnconvertible(`${call.program} verifies the certificate`);
  }
  environment.requireDeclared([...flags.all('username'), ...flags.all('password')].join());

  // Its one operand is a database's name, or an address.
  const operand = flags.operands.join(' ');
  const address = /^[\w-]*$/.test(operand) ? (flags.last('host') ?? '127.0.0.1') : operand;
  const [, host, port] = /^(?:mongodb:\/\/)?([^\s:/@,?]+)(?::(\d+))?(?:\/[\w-]*)?$/.exec(address) ?? [];
  if (!host) throwUnconvertible(`${call.program} is given more than one plain address`);
  const mongodb = addressOf('mongodb', host, port ?? flags.last('port') ?? '', environment);
  return {
    fields: { mongodb, ...(isSecure && { tls: {} }) },
    caveats: flags.has('username') ? ['looser: it does not log in, so it passes with a wrong password too'] : [],
  };
}

function addressOf(kind: keyof typeof DEFAULT_PORTS, host: string, port: string, { container }: Environment): object {
  if (port) return { ...ownHost(host), port: portNumber(port) };
  // A client also takes its port from files and variables of the image.
  const usual = DEFAULT_PORTS[kind];
  const declared = container.ports?.map(({ containerPort }) => containerPort) ?? [];
  const isPlausible = declared.length === 0 || declared.some((number) => number === usual);
  return isPlausible
    ? ownHost(host)
    : throwUnconvertible(`it names no port, and the container does not declare ${String(usual)}`);
}

function startsWithFlag({ container: { command = [], args = [] } }: Environment, flag: RegExp): boolean {
  return [...command, ...args].some((text) => text.split(/\s+/).some((word) => flag.test(word)));
}

function mayHavePassword(environment: Environment): boolean {
  const { env = [], envFrom = [] } = environment.container;
  const isSet = env.some(({ name, value, valueFrom }) => /PASSW|REQUIREPASS|AUTH$/i.test(name) && (value || valueFrom));
  const allowsNone = env.some(({ name, value }) => name === 'ALLOW_EMPTY_PASSWORD' && value === 'yes');
  const isInFlags = startsWithFlag(environment, /^--(requirepass|aclfile)/);
  return (isSet && !allowsNone) || isInFlags || envFrom.some(({ secretRef }) => secretRef);
}
