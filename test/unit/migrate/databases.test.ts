import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { convertManifest } from '../../../src/manifests/convert.js';
import { lintManifest } from '../../../src/manifests/lint.js';
import { ENV, sh, translate } from '../../support/migrate/container.js';

const fromSecret = (name: string, more = {}) => ({
  name,
  valueFrom: { secretKeyRef: { name: 'db', key: 'pw', ...more } },
});
const WITH_SECRETS = {
  env: [
    ...ENV,
    fromSecret('PASSWORD'),
    fromSecret('MAYBE', { optional: true }),
    { name: 'PLAIN_PASSWORD', value: 'hunter2' },
    { name: 'PASSWORD_FILE', value: '/secrets/root' },
  ],
  volumeMounts: [{ name: 'secrets', mountPath: '/secrets' }],
};
const VOLUMES = [{ name: 'secrets', secret: { secretName: 'db', items: [{ key: 'pw', path: 'root' }] } }];
const PICK = 'aux="${PASSWORD:-}"\nif [[ -f "${PASSWORD_FILE:-}" ]]; then\n  aux=$(cat "$PASSWORD_FILE")\nfi\n';
const host = '127.0.0.1';
const passwordFile = 'db/pw';
const remarksOf = ({ caveats, stricter }: ReturnType<typeof translate>) => [...stricter!, ...caveats].join();

describe('a database client', () => {
  it.each<[string | string[], object, RegExp?]>([
    [
      sh('exec pg_isready -U "me" -d "dbname=shop" -h 127.0.0.1 -p 1'),
      { postgres: { host, port: 1, user: 'me', database: 'shop' } },
    ],
    ['pg_isready', { postgres: { host: 'localhost' } }, /Unix socket/],
    [sh('pg_isready -h $POD_IP -U ${PGU:-me}'), { postgres: { user: 'me' } }, /\$PGU is not in env/],
    [sh('PGPORT=2 pg_isready -h 127.0.0.1'), { postgres: { host, port: 2 } }],
    [sh('PGPORT=2; pg_isready -h 127.0.0.1'), { postgres: { host } }],
    [
      'mysqladmin ping -h 127.0.0.1 -P 1 -u me',
      { mysql: { host, port: 1, user: 'me' } },
      /^it logs in with no password/,
    ],
    ['mariadb-admin status', { mysql: { host: 'localhost' } }, /Unix socket.*looser/],
    [sh('valkey-cli -h "127.0.0.1" -p $PORT ping'), { redis: { host, port: 8080 } }, /only PONG/],
    [sh('redis-cli --tls --insecure ping | grep -q PONG'), { redis: { host }, tls: {} }],
    [sh(`mongosh --port $PORT --quiet --eval "db.adminCommand('ping')"`), { mongodb: { host, port: 8080 } }],
    [
      ['mongo', 'localhost:1/test', '--eval', 'db.runCommand({ ping: 1 }).ok'],
      { mongodb: { host: 'localhost', port: 1 } },
    ],
  ])('%j', (command, fields, remark) => {
    const translation = translate(command);
    expect(translation.fields).toEqual(fields);
    expect(remarksOf(translation)).toMatch(remark ?? /^$/);
  });

  it.each<[string | string[], string]>([
    ['pg_isready -h db', 'only loopback'],
    ['pg_isready -d host=db', 'connection string'],
    [sh('PGHOST=db pg_isready'), 'only loopback'],
    [sh('pg_isready -p ${PGP:-5432}'), '"$PGP" is not one port'],
    [sh('pg_isready -U $WHO'), '$WHO, which env gives no literal'],
    [sh('pg_isready | grep connections'), 'searches the output'],
    [sh('pg_isready && [ -f /initialized ]'), 'the postgres handler would do'],
    ['psql -c SELECT', 'the postgres handler would do'],
    [sh('mysqladmin ping -p$UNKNOWN'), 'lock the account'],
    [sh('mysqladmin ping || test -e /sst'), 'the mysql handler would do, if its user needs no password'],
    ['mysqladmin --defaults-file=/my.cnf ping', 'lock the account'],
    ['mysqladmin ping shutdown', 'more than ping'],
    [sh('redis-cli ping || true'), 'the redis handler would do'],
    ['redis-cli ping -h db', 'more than ping'],
    ['redis-cli info', 'more than ping'],
    ['redis-cli -s /redis.sock ping', "redis-cli's -s"],
    ['redis-cli --tls ping', 'verifies the certificate'],
    [sh('redis-cli -a "$UNKNOWN" ping'), '$UNKNOWN'],
    [['mongosh', '--eval', 'db.hello().isWritablePrimary || quit(1)'], 'the mongodb handler would do'],
    [['mongosh', 'mongodb://a,b/', '--eval', 'db.adminCommand("ping")'], 'one plain address'],
    [['mongosh', '--host', 'db', '--eval', 'db.adminCommand("ping")'], 'only loopback'],
  ])('stays: %j', (command, reason) => {
    expect(() => translate(command)).toThrow(reason);
  });

  it.each([
    ['pg_isready', { ports: [{ containerPort: 5433 }] }, 'does not declare 5432'],
    ['mysqladmin ping', { args: ['--skip-networking'] }, '--skip-networking'],
    ['mysqladmin ping', { envFrom: [{ configMapRef: { name: 'a' } }] }, 'may set MYSQL_PWD'],
    ['mysqladmin ping', { envFrom: [{ prefix: 'MYSQL_', secretRef: { name: 'a' } }] }, 'may set MYSQL_PWD'],
    ['mysqladmin ping', { volumeMounts: [{ name: 'a', mountPath: '/root/.my.cnf' }] }, 'may hold a password'],
    ['redis-cli ping', { args: ['--requirepass', 'a'] }, 'may have a password'],
    ['redis-cli ping', { env: [fromSecret('REDIS_PASSWORD')] }, 'may have a password'],
    ['redis-cli ping', { envFrom: [{ secretRef: { name: 'a' } }] }, 'may have a password'],
  ])('%s stays in a container with %j', (command, container, reason) => {
    expect(() => translate(command, container)).toThrow(reason);
  });
});

it.each([
  ['curl -f --unix-socket /app.sock http://localhost/', 'nsprobe only TCP'],
  ['curl -f --abstract-unix-socket app http://localhost/ && true', 'nsprobe only TCP'],
  ['nc -zU /app.sock', 'nsprobe only TCP'],
  ['nc -z -u 127.0.0.1 53', 'nsprobe only TCP'],
  ['redis-cli -s /redis.sock ping', 'nsprobe only TCP'],
  ['grpc_health_probe -addr=unix:///app.sock', ''],
  ['curl -f http://db/', 'only loopback'],
])('no handler is said to do for %s', (script, reason) => {
  expect(() => translate(sh(script))).toThrow(new RegExp(`^(?!.*would do).*${reason}`));
});

describe('a password', () => {
  const httpGet = (more: object) => ({ httpGet: { host: 'localhost', port: 80, path: '/', ...more } });

  it.each<[string, object]>([
    ['redis-cli -a "$PASSWORD" ping', { redis: { host, passwordFile } }],
    ['REDISCLI_AUTH=$PASSWORD redis-cli --user me ping', { redis: { host, username: 'me', passwordFile } }],
    ['export REDISCLI_AUTH="$(< $PASSWORD_FILE)"\nredis-cli ping', { redis: { host, passwordFile } }],
    [`${PICK}redis-cli -a "$aux" ping`, { redis: { host, passwordFile } }],
    ['curl -fL --user me:$(cat /secrets/root) localhost', httpGet({ basicAuth: { username: 'me', passwordFile } })],
    [
      'curl -fL -H "X-Key: ${PASSWORD}" localhost',
      httpGet({ httpHeaders: [{ name: 'X-Key', valueFile: passwordFile }] }),
    ],
  ])('becomes a mount of its key alone: %j', (script, fields) => {
    const { mounts, ...translation } = translate(sh(script), WITH_SECRETS, VOLUMES);
    expect(translation.fields).toEqual(fields);
    expect(mounts.newMounts).toEqual([{ name: 'nsprobe-db', mountPath: '/run/nsprobe/db', readOnly: true }]);
    expect(mounts.newVolumes).toEqual([
      { name: 'nsprobe-db', secret: { secretName: 'db', items: [{ key: 'pw', path: 'pw' }] } },
    ]);
  });

  it.each([
    `${PICK}mysqladmin ping -uroot -p"\${aux}" | grep "mysqld is alive"`,
    'mysqladmin status -phunter2',
    'mysqladmin ping -h 127.0.0.1 -ushop -p"$PASSWORD"',
    'mariadb-admin --password=$PASSWORD ping',
    'mysqladmin ping --loose-password=hunter2',
    'MYSQL_PWD=$PASSWORD mysqladmin ping',
    'export MYSQL_PWD="$PASSWORD"\nmysqladmin ping',
  ])("keeps MySQL's probe with kubelet, and no handler is suggested: %j", (script) => {
    expect(() => translate(sh(script), WITH_SECRETS, VOLUMES)).toThrow(/^it has a password, .* lock the account$/);
  });

  it.each([{ env: [fromSecret('MYSQL_PWD')] }, { envFrom: [{ secretRef: { name: 'db' } }] }])(
    "keeps MySQL's probe with kubelet when it may come from %j",
    (container) => {
      expect(() => translate('mysqladmin ping', container)).toThrow(/lock the account$/);
    },
  );

  it('is dropped where the handler needs none', () => {
    const script = `mongosh -u me -p "$PASSWORD" --eval "db.adminCommand('ping')"`;
    const translation = translate(sh(script), WITH_SECRETS, VOLUMES);
    expect(translation.mounts.newMounts).toEqual([]);
    expect(JSON.stringify(translation.fields)).not.toMatch(/hunter2|password/i);
    expect(remarksOf(translation)).toContain('looser');
  });

  it.each([
    'redis-cli -a hunter2 ping',
    'redis-cli -a $PLAIN_PASSWORD ping',
    'redis-cli -a $(PLAIN_PASSWORD) ping',
    'redis-cli -a $MAYBE ping',
    'redis-cli -a $(cat /etc/password) ping',
    'redis-cli -a $(cat /secrets/unlisted) ping',
    'curl -f -u me:hunter2 localhost',
    'curl -f -H "Authorization: Bearer $PASSWORD" localhost',
    'curl -f -H "X-Key: $PLAIN_PASSWORD" localhost',
    'curl -f localhost/?key=$PLAIN_PASSWORD',
  ])('is never copied: %j', (script) => {
    const attempt = () => translate(sh(script), WITH_SECRETS, VOLUMES);
    expect(attempt).toThrow('never copied');
    expect(attempt).not.toThrow('hunter2');
  });
});

describe('a manifest with a password', () => {
  const probe = { exec: { command: sh('redis-cli -a "$PASSWORD" ping') } };
  const manifest = (container: object, spec = {}, annotations?: object) =>
    stringify(
      {
        kind: 'Pod',
        metadata: { name: 'a', annotations },
        spec: { containers: [{ name: 'app', env: [fromSecret('PASSWORD')], ...container }], ...spec },
      },
      { aliasDuplicateObjects: false },
    );

  it('gets one mount for two probes, also over two runs, and passes lint', () => {
    const text = manifest({ readinessProbe: probe, livenessProbe: probe });
    const atOnce = convertManifest(text, { liveness: true }).text;
    expect(parse(convertManifest(convertManifest(text).text, { liveness: true }).text)).toEqual(parse(atOnce));
    expect(parse(atOnce)).toMatchObject({
      spec: { containers: [{ volumeMounts: [{ name: 'nsprobe-db' }] }], volumes: [{ name: 'nsprobe-db' }] },
    });
    expect(lintManifest(atOnce)).toMatchObject({ probes: 2, findings: [] });
  });

  it('stays where /run/nsprobe is another volume', () => {
    const text = manifest({ readinessProbe: probe, volumeMounts: [{ name: 'x', mountPath: '/run/nsprobe/' }] });
    expect(convertManifest(text)).toMatchObject({ text, notes: [{ outcome: 'left' }] });
  });

  const mount = { name: 'secrets', mountPath: '/run/nsprobe' };
  it.each<[string, object[], string[]]>([
    ['redis: {passwordFile: root}', [mount], []],
    ['redis: {passwordFile: a}', [{ ...mount, mountPath: '/run/nsprobe/a', subPath: 'root' }], []],
    ['redis: {passwordFile: root}', [], ['NoMount']],
    ['redis: {passwordFile: root}', [{ ...mount, mountPath: '/secrets' }], ['NoMount']],
    ['redis: {passwordFile: pw}', [mount], ['NoMount']],
    ['httpGet: {port: 80, path: /$(PREFIX)/up}', [], ['Unexpanded']],
    ['httpGet: {port: 80} # not $(PORT)', [], []],
  ])('lint of %j with the mounts %j finds %j', (annotation, volumeMounts, reasons) => {
    const text = manifest({ volumeMounts }, { volumes: VOLUMES }, { 'nsprobe.io/ready': annotation });
    expect(lintManifest(text, { allowUngated: true }).findings.map(({ reason }) => reason)).toEqual(reasons);
  });
});
