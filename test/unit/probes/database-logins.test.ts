// What the real servers of test/slow cannot be made to say, and what a server can make a login cost.
import net from 'node:net';
import tls from 'node:tls';
import { describe, expect, it } from 'vitest';
import { Stranger } from '../../../src/probes/databases/mysql/stranger.js';
import type { Greeting } from '../../../src/probes/databases/mysql/wire.js';
import { Misconfigured } from '../../../src/net/failure.js';
import { contextOfItsOwn } from '../../../src/probes/context.js';
import { MAX_ITERATIONS } from '../../../src/probes/databases/postgres/scram.js';
import { prepare } from '../../../src/probes/index.js';
import type { Check, Handler } from '../../../src/probes/types.js';
import { systemClock } from '../../../src/util/clock.js';
import { FakeClock } from '../../support/fake-clock.js';
import {
  MYSQL_OK,
  MYSQL_ROW,
  MYSQL_WANTS_PASSWORD,
  mysqlError,
  mysqlGreeting,
  mysqlKey,
  mysqlSwitch,
  NO_TLS,
  OFFERS_SCRAM,
  PASSWORD,
  play,
  POSTGRES_ROW,
  POSTGRES_WELCOME,
  postgresRequest,
  redisText,
  scramChallenge,
  scramLogin,
  scripted,
  type Step,
} from '../../support/probes/database-logins.js';
import { mysqlPacket, postgresError, postgresMessage } from '../../support/probes/database-messages.js';
import { makeKeys } from '../../support/probes/keys.js';
import { dial, PATIENT_MS, probe, withServer } from '../../support/probes/loopback.js';
import { overSockets } from '../../support/probes/over-sockets.js';

const secrets = { password: `${PASSWORD}\n`, empty: '', long: 'x'.repeat(1025), fits: 'x'.repeat(300), lines: 'a\nb' };
const login = (kind: 'postgres' | 'mysql', check: Check, more = {}): Handler => ({
  kind,
  check,
  user: 'me',
  passwordFile: 'password',
  ...more,
});
const NO_PASSWORD = { passwordFile: undefined };
const [postgres, mysql] = [login('postgres', 'serving'), login('mysql', 'serving')];
const redis = (check: Check): Handler => ({ kind: 'redis', check });
const text = (words: string) => Buffer.from(words);
const [PONG, GREETING] = [text('+PONG\r\n'), mysqlGreeting()];

const wordsOf = (verdict: Promise<{ ok: boolean; detail: string }>) =>
  verdict.then(
    ({ ok, detail }) => `${ok ? 'passes' : 'fails'}: ${detail}`,
    (error: unknown) => (error instanceof Misconfigured ? `invalid: ${error.message}` : Promise.reject(error as Error)),
  );

/** Runs `use` with one prepared probe, so that it can make several attempts. Each gives its words and its CPU. */
function withProber(
  handler: Handler,
  server: net.Server,
  use: (attempt: (clock?: FakeClock) => Promise<{ words: string; cpuMs: number }>) => Promise<void>,
) {
  return withServer(server, async (port) => {
    const files = new Map(Object.entries(secrets).map(([path, content]) => [path, Buffer.from(content)]));
    const prober = await prepare(handler, { hostname: '127.0.0.1', address: '127.0.0.1', port }, files);
    await use(async (fake) => {
      const clock = fake ?? systemClock;
      const context = contextOfItsOwn(overSockets(dial, clock), PATIENT_MS, clock);
      let cpuMs = 0;
      const words = await wordsOf(prober({ ...context, meter: { ...context.meter, addCpu: (ms) => (cpuMs += ms) } }));
      return { words, cpuMs };
    });
  });
}

it.each<[Handler, Step[], RegExp]>([
  [login('postgres', 'alive'), [postgresError('57P03')], /^passes/],
  [login('postgres', 'alive'), [text('Ecould not fork new process\0')], /^passes/],
  [login('postgres', 'alive'), [text('HTTP/1.1 400 Bad Request\r\n')], /^fails: .*does not speak/],
  [postgres, [NO_TLS, ...scramLogin(2), POSTGRES_ROW], /^passes/],
  [postgres, [NO_TLS, POSTGRES_WELCOME, postgresMessage('Z', 'I')], /^fails: .*no row/],
  [postgres, [NO_TLS, POSTGRES_WELCOME, postgresError('XX000')], /^fails: .*an error$/],
  [postgres, [NO_TLS, POSTGRES_WELCOME, postgresError('53200')], /^fails: .*an error \(53200\)/],
  [postgres, [NO_TLS, postgresRequest(7)], /^invalid: .* by GSSAPI, which nsprobe lacks/],
  [postgres, [NO_TLS, postgresRequest(10, 'OAUTHBEARER\0\0')], /^invalid: .* by OAUTHBEARER/],
  [postgres, [NO_TLS, postgresRequest(10, "the server's text\0\0")], /^invalid: .* an unknown SASL mechanism/],
  [postgres, [NO_TLS, OFFERS_SCRAM, scramChallenge(MAX_ITERATIONS + 1, 'a')], /^invalid: .* over 32768 iterations/],
  [postgres, [NO_TLS, OFFERS_SCRAM, scramChallenge(2 ** 60, 'a')], /^invalid: .* over 32768 iterations/],
  [postgres, [NO_TLS, OFFERS_SCRAM, scramChallenge(0, 'a')], /^fails: .*does not speak/],
  [postgres, [NO_TLS, OFFERS_SCRAM, scramChallenge(1, 'a'.repeat(9000))], /^fails: .*does not speak/],
  [postgres, [NO_TLS, OFFERS_SCRAM, postgresRequest(11, 'r=other,s=YQ==,i=1')], /^fails: .*does not speak/],
  [postgres, [NO_TLS, OFFERS_SCRAM, scramChallenge(1, 'a'), scramChallenge(1, 'b')], /^fails: .*does not speak/],
  [postgres, [NO_TLS, OFFERS_SCRAM, scramChallenge(1, 'a'), postgresRequest(12, 'v=YQ==')], /^fails: .*not prove/],
  [login('postgres', 'serving', NO_PASSWORD), [NO_TLS, OFFERS_SCRAM], /^fails: .*set postgres.passwordFile/],
  [login('postgres', 'serving', { passwordFile: 'long' }), [], /^invalid: .*long must hold .* at most 1024 bytes/],
  [
    login('postgres', 'ready', { userFile: 'empty' }),
    [(heard) => postgresError(heard.includes('user\0me\0') ? '28P01' : '57P03')],
    /^passes/,
  ],
  [login('mysql', 'ready', { userFile: 'lines' }), [], /^invalid: .*lines must hold a user's name/],

  [mysql, [GREETING, MYSQL_WANTS_PASSWORD, mysqlKey(512), MYSQL_OK, MYSQL_ROW], /^passes/],
  [mysql, [GREETING, MYSQL_WANTS_PASSWORD, mysqlKey(513)], /^invalid: .*over 4096 bits/],
  [mysql, [GREETING, MYSQL_WANTS_PASSWORD, mysqlKey(256, 250)], /^invalid: .*outsize exponent/],
  [mysql, [GREETING, MYSQL_WANTS_PASSWORD, mysqlKey(30_000)], /^invalid: .*over 4096 bits/],
  [mysql, [GREETING, MYSQL_WANTS_PASSWORD, mysqlPacket(4, "\x01the server's text")], /^fails: .*does not speak/],
  [mysql, [GREETING, ...Array<Buffer>(9).fill(mysqlKey(256))], /^fails: .*does not speak/],
  [login('mysql', 'serving', { passwordFile: 'fits' }), [GREETING, mysqlKey(256)], /^invalid: .*too long/],
  [mysql, [GREETING, mysqlSwitch('dialog'), mysqlError(1045)], /^invalid: .* by dialog, which nsprobe lacks/],
  [mysql, [GREETING, mysqlSwitch("the server's text"), mysqlError(1045)], /^invalid: .* by an unknown method/],
  [mysql, [GREETING, mysqlSwitch('client_ed25519'), mysqlSwitch('mysql_native_password'), MYSQL_OK, MYSQL_ROW], /^pa/],
  [mysql, [GREETING, MYSQL_OK, mysqlError(1047)], /^fails: MySQL is not ready for queries/],
  [mysql, [GREETING, MYSQL_OK, MYSQL_OK], /^fails: .*no row/],
  [login('mysql', 'ready'), [GREETING, mysqlSwitch('dialog'), mysqlError(1045)], /^passes/],
  [login('mysql', 'ready'), [GREETING, mysqlPacket(2, 'nonsense')], /^fails: .*does not speak/],
  [login('mysql', 'alive'), [GREETING, mysqlPacket(2, 'nonsense')], /^passes/],
  [login('mysql', 'alive'), [mysqlPacket(0, '\x0anonsense')], /^fails: .*does not speak/],

  [redis('alive'), [text("-BUSY the server's text\r\n")], /^passes/],
  [redis('alive'), [text('HTTP/1.1 400 Bad Request\r\n')], /^fails: .*does not speak/],
  [redis('serving'), [PONG, text('-NOPERM x\r\n-NOPERM x\r\n')], /^invalid: .*run INFO/],
  [redis('serving'), [PONG, text('-LOADING x\r\n')], /^fails: .*is loading/],
  [redis('serving'), [PONG, text('$70000\r\n')], /^fails: .*does not speak/],
  [redis('serving'), [PONG, Buffer.concat([redisText(''), redisText('')])], /^passes/],
])('case %#: $0.kind, $0.check', async (handler, steps, expected) => {
  const words = await wordsOf(
    probe(
      handler,
      scripted(() => steps, handler.kind === 'mysql'),
      { secrets },
    ),
  );
  expect(words).toMatch(expected);
  expect(words).not.toMatch(/server's text|s3cret|xxx/);
});

it.each(['in clear', 'over TLS'])("derives SCRAM's key once for each salt, at the pod's cost: %s", async (way) => {
  const secureContext = tls.createSecureContext(await makeKeys('ec'));
  let steps = scramLogin(MAX_ITERATIONS);
  const server = net.createServer((socket) => {
    socket.once('data', () => {
      socket.write(way === 'in clear' ? 'N' : 'S');
      const stream = way === 'in clear' ? socket : new tls.TLSSocket(socket, { isServer: true, secureContext });
      play(stream, [...steps, POSTGRES_ROW]);
    });
  });
  const leastOf = async (measure: () => Promise<number>) =>
    Math.min(await measure(), await measure(), await measure(), await measure());
  await withProber(postgres, server, async (attempt) => {
    const cost = async () => {
      const { words, cpuMs } = await attempt();
      expect(words).toMatch(/^passes/);
      return cpuMs;
    };
    const withNewSalt = await leastOf(() => {
      steps = scramLogin(MAX_ITERATIONS, String(Math.random()));
      return cost();
    });
    expect(withNewSalt).toBeGreaterThan(2 * (await leastOf(cost)));
  });
});

describe('MySQL', () => {
  /** Denies every login, and notes whose it was. */
  function denying({ version = '9.0.0' } = {}) {
    const state = { id: 200, users: [] as string[] };
    const deny = (heard: Buffer) => {
      state.users.push(heard.toString('latin1', 36, heard.indexOf(0, 36)));
      return mysqlError(1045);
    };
    const method = version.includes('MariaDB') ? 'mysql_native_password' : undefined;
    const steps = () => [mysqlGreeting({ version, id: state.id++, method }), deny];
    return { state, server: scripted(steps, true) };
  }

  it.each<[string, Handler, string, number, RegExp]>([
    ['no password', login('mysql', 'ready', NO_PASSWORD), '9.0.0', 0, /^passes/],
    ['no password, on MariaDB', login('mysql', 'ready', NO_PASSWORD), '11.4.0-MariaDB', 10, /^passes/],
    ['an empty password', login('mysql', 'alive', { passwordFile: 'empty' }), '9.0.0', 1, /^passes/],
    ['a wrong password', login('mysql', 'ready'), '9.0.0', 1, /^passes/],
    ['a wrong password, on MariaDB', login('mysql', 'ready'), '11.4.0-MariaDB', 1, /^passes/],
    ['serving and no password', login('mysql', 'serving', NO_PASSWORD), '9.0.0', 1, /^fails: .*set mysql.passwordFile/],
    ['serving and a wrong password', mysql, '9.0.0', 10, /^fails: MySQL denies access/],
  ])('with %s, fails so many logins of its user in ten attempts', async (_, handler, version, logins, expected) => {
    const { state, server } = denying({ version });
    await withProber(handler, server, async (attempt) => {
      for (let count = 0; count < 10; count++) expect((await attempt()).words).toMatch(expected);
    });
    expect(state.users.filter((user) => user === 'me')).toHaveLength(logins);
    expect(state.users).toHaveLength(10);
  });

  it('tries a refused login again after a restart, but not when servers take turns behind a proxy', async () => {
    const { state, server } = denying();
    await withProber(login('mysql', 'ready'), server, async (attempt) => {
      for (state.id of [5000, 300, 5001, 301, 8, 9]) await attempt();
    });
    expect(state.users.map((user) => user === 'me')).toEqual([true, false, false, false, true, false]);
  });

  it('looks for a name that draws no deprecated method, among a few', async () => {
    const users: string[] = [];
    let goodName = 'nsprobe-2';
    const answer = (heard: Buffer) => {
      users.push(heard.toString('latin1', 36, heard.indexOf(0, 36)));
      return users.at(-1) === goodName ? mysqlError(1045) : mysqlSwitch('sha256_password');
    };
    const server = scripted(() => [GREETING, answer, mysqlError(1045)], true);
    await withProber(login('mysql', 'ready', NO_PASSWORD), server, async (attempt) => {
      for (let count = 0; count < 5; count++) await attempt();
      expect(users).toEqual(['', 'nsprobe-1', 'nsprobe-2', 'nsprobe-2', 'nsprobe-2']);
      goodName = 'none';
      for (let count = 0; count < 40; count++) await attempt();
      expect(new Set(users).size).toBe(17);
    });
  });

  it.each(['alive', 'ready'] as const)('with %s, pauses while a server holds its refusals back', async (check) => {
    const clock = new FakeClock();
    const state = { connections: 0, holdsBack: true };
    const answer = () => {
      state.connections++;
      if (!state.holdsBack) return mysqlError(1045);
      void clock.advance(PATIENT_MS);
      return Buffer.alloc(0);
    };
    await withProber(
      login('mysql', check, NO_PASSWORD),
      scripted(() => [GREETING, answer], true),
      async (attempt) => {
        const next = async () => (await attempt(clock)).words.split(':')[0];
        expect([await next(), await next(), await next(), await next()]).toEqual([
          'passes',
          'passes',
          'invalid',
          'invalid',
        ]);
        expect(state.connections).toBe(3);
        await clock.advance(600_000);
        expect([await next(), await next(), state.connections]).toEqual(['invalid', 'invalid', 4]);
        state.holdsBack = false;
        await clock.advance(600_000);
        expect([await next(), await next(), state.connections]).toEqual(['passes', 'passes', 6]);
      },
    );
  });

  it('pauses for longer than the server holds a refusal, however long that has grown', () => {
    const [stranger, greeting] = [new Stranger(), { isMariadb: false, method: 'caching_sha2_password' } as Greeting];
    const delays = 5000;
    for (let count = 0; count < delays; count++) {
      stranger.learn({ greeting, method: undefined, greetingMs: 1, loginMs: 1000 }, 0);
    }
    // Each of a pod's 16 probes adds a second to the same delay.
    expect(() => stranger.failIfPaused(16 * delays * 1000)).toThrow('connection control');
    expect(() => stranger.failIfPaused(20 * delays * 1000)).not.toThrow();
  });

  it('goes back to the empty name if a server exempts only that from its delays', async () => {
    const clock = new FakeClock();
    const answer = (heard: Buffer) => {
      if (!heard.includes('nsprobe')) return mysqlSwitch('sha256_password');
      void clock.advance(PATIENT_MS);
      return Buffer.alloc(0);
    };
    const server = scripted(() => [GREETING, answer, mysqlError(1045)], true);
    await withProber(login('mysql', 'ready', NO_PASSWORD), server, async (attempt) => {
      for (let count = 0; count < 10; count++) expect((await attempt(clock)).words).toMatch(/^passes/);
    });
    expect(clock.now()).toBe(new FakeClock().now() + 2 * PATIENT_MS);
  });

  it('gives up a login that is never answered, since that may be a refusal held back', async () => {
    const clock = new FakeClock();
    const answer = (heard: Buffer) => {
      if (!heard.includes('me\0')) return mysqlError(1045);
      void clock.advance(PATIENT_MS);
      return Buffer.alloc(0);
    };
    await withProber(
      login('mysql', 'ready'),
      scripted(() => [GREETING, answer], true),
      async (attempt) => {
        const next = async () => (await attempt(clock)).words.split(':')[0];
        expect([await next(), await next(), await next(), await next()]).toEqual([
          'fails',
          'fails',
          'passes',
          'passes',
        ]);
      },
    );
  });

  it('goes on without TLS once a handshake has failed', async () => {
    let handshakes = 0;
    const answer = (heard: Buffer) => {
      if (heard.includes('me\0')) return MYSQL_OK;
      handshakes++;
      return text('not TLS at all');
    };
    const server = scripted(() => [mysqlGreeting({ offersTls: true }), answer, MYSQL_ROW], true);
    await withProber(mysql, server, async (attempt) => {
      for (let count = 0; count < 3; count++) expect((await attempt()).words).toMatch(/^passes/);
    });
    expect(handshakes).toBe(1);
  });
});
