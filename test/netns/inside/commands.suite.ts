import { beforeAll, describe, expect, it } from 'vitest';
import type { Result } from '../../../src/cli/probe/measure.js';
import { idle, POD_IPV4, POD_IPV6, Sandbox } from '../../support/netns/sandbox.js';
import { h2Server } from '../../support/probes/servers.js';
import { NSPROBE, run, type RunOptions } from '../../support/run.js';

const NO_CLUSTER = { KUBECONFIG: undefined, KUBERNETES_SERVICE_HOST: undefined, HOME: '/no/such/home' };
const WITHOUT_SYS_ADMIN = ['setpriv', '--bounding-set=-sys_admin', '--inh-caps=-sys_admin'];
const TCP = 'tcpSocket: {host: localhost, port: 80}\ntimeoutSeconds: 30';

const nsprobe = (args: string[], { through = [], env, input }: RunOptions & { through?: string[] } = {}) =>
  run([...through, process.execPath, NSPROBE, ...args], { allowFailure: true, input, env: { ...NO_CLUSTER, ...env } });

let pod: Sandbox;

async function probe(text: string) {
  const { code, stdout } = await nsprobe(['probe', '--pid', String(pod.pid), '--probe', text, '-o', 'json']);
  return { code, ...(JSON.parse(stdout) as { ok: boolean; results: Result[] }) };
}

beforeAll(async () => {
  pod = await Sandbox.create();
  await Promise.all([
    pod.listen('127.0.0.1', 80, (peer) =>
      peer.once('data', () => setTimeout(() => peer.end('HTTP/1.1 204 No Content\r\n\r\n'), 100)),
    ),
    pod.listen('127.0.0.1', 82, (peer) =>
      peer.once('data', () => peer.end(`HTTP/1.1 503 x\r\n\r\ndb \u001b[2J\u202edown\r\n${'z'.repeat(5000)}`)),
    ),
    pod.listen('0.0.0.0', 81, () => undefined),
  ]);
});

describe.concurrent('probe', () => {
  it('times the connection apart from the whole', async () => {
    const { code, ok, results } = await probe('httpGet: {host: localhost, port: 80}\ntimeoutSeconds: 30');
    expect({ code, ok, results }).toMatchObject({
      code: 0,
      ok: true,
      results: [{ handler: 'httpGet', address: '127.0.0.1:80', status: 'ProbeSucceeded' }],
    });
    expect(results[0]!.cause).toContain('204');
    expect(results[0]!.connectMs).toBeGreaterThan(0);
    expect(results[0]!.totalMs! - results[0]!.connectMs!).toBeGreaterThan(90);
  });

  it("takes the namespace's addresses for the pod's, and explains a refusal", async () => {
    const { code, results } = await probe('{tcpSocket: {port: 81}, ipFamily: Both, timeoutSeconds: 30}');
    expect(results).toMatchObject([
      { address: `${POD_IPV4}:81`, status: 'ProbeSucceeded' },
      { address: `[${POD_IPV6}]:81`, status: 'ProbeFailed', connectMs: null },
    ]);
    expect(results[1]!.cause).toContain('connection refused; port 81 listens on 0.0.0.0 only');
    expect(code).toBe(1);
  });

  it('shows the start of a reply, made safe for a terminal', async () => {
    const text = 'httpGet: {host: localhost, port: 82}\ntimeoutSeconds: 30';
    const { stdout } = await nsprobe(['probe', '--pid', String(pod.pid), '--probe', text, '--show-reply']);
    expect(stdout).toContain(':\n| HTTP 503\n| db \\x1b[2J\\u{202e}down\n| zzz');
    expect(stdout).toMatch(/ z{999}\n$/);
  });

  it("reads an empty HTTP/2 header with no warning, on the image's Node.js", async () => {
    const server = h2Server((stream) => stream.respond({ ':status': 200, empty: '' }, { endStream: true }));
    await pod.listen('127.0.0.1', 83, (peer) => server.emit('connection', peer));
    const text = 'httpGet: {host: localhost, port: 83, protocol: HTTP2}\ntimeoutSeconds: 30';
    const command = [process.env.NSPROBE_TEST_NODE24!, NSPROBE, 'probe', '--pid', String(pod.pid), '--probe', text];
    expect(await run(command)).toMatchObject({ code: 0, stderr: '' });
  });

  it('ends at the timeout', async () => {
    const { code, results } = await probe('httpGet: {port: 81}\ntimeoutSeconds: 0.2');
    expect([code, results[0]!.cause]).toEqual([1, expect.stringContaining('timed out')]);
  });

  it('takes a name from ip netns, and the probe from standard input', async () => {
    const name = `mount -t tmpfs none /run && mkdir /run/netns && ln -s ${pod.path} /run/netns/blue && exec "$@"`;
    const through = ['unshare', '--mount', 'sh', '-c', name, 'sh'];
    const { code, stdout } = await nsprobe(['probe', '--netns', 'blue', '--probe', '-'], { through, input: TCP });
    expect(stdout).toMatch(/^PROBE +HANDLER +ADDRESS +CONNECT +TOTAL +STATUS +CAUSE\n.*127.0.0.1:80 .*ProbeSucceeded/);
    expect(code).toBe(0);
  });

  it.for([
    [[], 2, 'give one of a pod, --pid and --netns'],
    [['web', '--pid', '1'], 2, 'give one of'],
    [['--pid', '1'], 2, 'say what to run'],
    [['--pid', '1x'], 2, 'Give a process ID'],
    [['--pid', '1', '-n', 'shop'], 2, 'cannot be used with'],
    [['--pid', '1', '--probe', 'tcpSocket: {prot: 1}'], 2, 'prot'],
    [['--pid', '999999999', '--probe', TCP], 3, 'there is no process 999999999'],
    [['--netns', 'no-such-name', '--probe', TCP], 3, 'see ip netns list'],
    [['--netns', '/dev/null', '--probe', TCP], 2, 'is not a network namespace'],
    [['--netns', '/proc/self/ns/mnt', '--probe', TCP], 2, 'is not a network namespace'],
    [['web'], 2, 'no cluster is configured'],
  ] as const)('explains %j', async ([args, code, message]) => {
    const result = await nsprobe(['probe', ...args]);
    expect(result.stderr).toContain(message);
    expect(result).toMatchObject({ code, stdout: '' });
  });

  it('asks for a host where there is only loopback', async () => {
    const { pid } = await idle('unshare', '--net');
    const { code, stderr } = await nsprobe(['probe', '--pid', String(pid), '--probe', 'tcpSocket: {port: 80}']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('set host: localhost')]);
  });

  it('names a missing capability', async () => {
    const { code, stderr } = await nsprobe(['probe', '--netns', pod.path, '--probe', TCP], {
      through: WITHOUT_SYS_ADMIN,
    });
    expect([code, stderr]).toEqual([4, expect.stringContaining('missing CAP_SYS_ADMIN')]);
  });
});

describe.concurrent('doctor', () => {
  it.for([
    ['true', true],
    ['1', true],
    ['false', false],
    ['0', false],
    ['', false],
  ] as const)('takes NSPROBE_LIVENESS=%s for %s', async ([value, isOn]) => {
    const env = { NSPROBE_LIVENESS: value, NSPROBE_LAUNCHER_SOCKET: '/no/such/socket' };
    const { stdout } = await nsprobe(['doctor'], { env });
    expect(/^CRI socket +(\w+)/m.exec(stdout)![1]).toBe(isOn ? 'failed' : 'skipped');
  });

  it.for(['doctor', 'agent'])('%s refuses another value of that', async (command) => {
    const { code, stderr } = await nsprobe([command, '--node-name=a'], { env: { NSPROBE_LIVENESS: 'flase' } });
    expect([code, stderr]).toEqual([2, expect.stringContaining('NSPROBE_LIVENESS must be true or false')]);
  });

  it('checks the machine even with no cluster', async () => {
    const { code, stdout } = await nsprobe(['doctor']);
    expect(stdout).toMatch(/^capabilities +ok .*\n\/proc +ok .*\nhelper +ok .*\nAPI server +failed .*--kubeconfig/m);
    expect(code).toBe(1);
  });

  it.for([
    [{ through: WITHOUT_SYS_ADMIN }, /^capabilities +failed +missing CAP_SYS_ADMIN.*^helper +failed .*setns/ms],
    [{ through: ['unshare', '--pid', '--fork', '--mount-proc'] }, /^\/proc +failed .*hostPID/m],
    [{ env: { NSPROBE_HELPER: '/no/such/helper' } }, /^helper +failed .*build\.sh'? \/no\/such\/helper$/m],
  ] as [RunOptions, RegExp][])('says how to fix %j', async ([options, fix]) => {
    expect((await nsprobe(['doctor'], options)).stdout).toMatch(fix);
  });
});
