import { createServer } from 'node:net';
import { once } from 'node:events';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import type { Finding } from '../../../src/cli/doctor/finding.js';
import type { Result } from '../../../src/cli/probe/measure.js';
import { cluster, describeCluster, REPO, tool, useNamespace } from '../../support/cluster/index.js';
import type { RunResult } from '../../support/run.js';

const ON_NODE = [process.execPath, join(REPO, 'bin/nsprobe.js')];

const resultsOf = ({ stdout }: RunResult) => (JSON.parse(stdout) as { results: Result[] }).results;
const checksOf = ({ stdout }: RunResult) => (JSON.parse(stdout) as { checks: Finding[] }).checks;
const failuresOf = (result: RunResult) =>
  checksOf(result).flatMap(({ name, status, message }) => (status === 'failed' ? `${name}: ${message}` : []));

describeCluster('the commands that run on a node', () => {
  const ns = useNamespace('node-commands');
  let podIPs: string[];

  const onNode = (...args: string[]) => cluster.node.run([...ON_NODE, ...args], { allowFailure: true });
  const inAgent = async (...args: string[]) =>
    cluster.node.run([await tool('kubectl'), '-n', 'nsprobe', 'exec', 'daemonset/nsprobe', '--', 'nsprobe', ...args], {
      allowFailure: true,
    });

  beforeAll(async () => {
    const probes = {
      ready: 'httpGet: {host: localhost, port: 8080}\ntimeoutSeconds: 30',
      outside: 'tcpSocket: {port: 8080}\ntimeoutSeconds: 30',
      typo: 'httpGet: {prot: 8080}',
    };
    const app = { listen: ['127.0.0.1:8080', '0.0.0.0:9000'], ports: [{ name: 'admin', containerPort: 9000 }] };
    await ns.createPod('web', { probes, app });
    await ns.createPod('on-host', { app: { mode: 'closed' }, spec: { hostNetwork: true } });
    await ns.createPod('pending', { spec: { nodeSelector: { no: 'such-node' } } });
    await cluster.agent.deploy({ liveness: true });
    podIPs = (await ns.waitForRunning('web')).status!.podIPs!.map(({ ip }) => ip);
    await (await ns.app('web')).stats();
  });

  describe.concurrent('probe', () => {
    it("runs a pod's own probes from the agent's pod, with the agent's permissions", async () => {
      const result = await inAgent('probe', '-n', ns.name, 'web', '-o', 'json');
      expect(result.code, result.stderr).toBe(1);
      expect(resultsOf(result)).toMatchObject([
        { probe: 'nsprobe.io/outside', address: `${podIPs[0]!}:8080`, status: 'ProbeFailed', connectMs: null },
        { probe: 'nsprobe.io/ready', address: '127.0.0.1:8080', status: 'ProbeSucceeded' },
        { probe: 'nsprobe.io/typo', address: null, status: 'InvalidProbe' },
      ]);
      expect(resultsOf(result)[0]!.cause).toContain('port 8080 listens on 127.0.0.1 only');
    });

    it("enters a container's namespace by --pid from the agent's container, and says how to enter any other", async () => {
      const probe = ['--probe', 'tcpSocket: {host: localhost, port: 8080}\ntimeoutSeconds: 30'];
      const { pid } = await ns.mainProcess('web');
      expect(await inAgent('probe', '--pid', String(pid), ...probe)).toMatchObject({ code: 0 });
      const byPath = ['probe', '--netns', `/proc/${pid}/ns/net`, ...probe];
      expect(await inAgent(...byPath)).toMatchObject({
        code: 4,
        stderr: expect.stringContaining('-c launcher') as string,
      });
      const inLauncher = ['-n', 'nsprobe', 'exec', 'daemonset/nsprobe', '-c', 'launcher', '--', 'nsprobe', ...byPath];
      expect(await cluster.kubectl(inLauncher)).toContain('ProbeSucceeded');
    });

    it("goes by the agent's list of unsupported runtime classes, as doctor does", async () => {
      const runtimeClass = { metadata: { name: 'walled' }, handler: 'runc' };
      await cluster.api.post('/apis/node.k8s.io/v1/runtimeclasses', runtimeClass);
      await ns.createPod('walled', { spec: { runtimeClassName: 'walled', nodeSelector: { no: 'such-node' } } });
      const flag = ['--unsupported-runtime-classes', 'wall'];
      expect((await onNode('probe', '-n', ns.name, 'walled')).code).toBe(3);
      const { code, stderr } = await onNode('probe', '-n', ns.name, 'walled', ...flag);
      expect([code, stderr]).toEqual([4, expect.stringContaining('walled')]);
      expect(failuresOf(await inAgent('doctor', '-o', 'json', ...flag))).toEqual([]);
    });

    it('runs one probe by its name, finding the pod in any namespace', async () => {
      const { code, stdout } = await onNode('probe', '-A', 'pod/web', '--name', 'ready');
      expect(stdout).toMatch(
        /^PROBE .*\nnsprobe.io\/ready +httpGet +127.0.0.1:8080 +\S+ms +\S+ms +ProbeSucceeded .*\n$/,
      );
      expect(code).toBe(0);
    });

    it("runs a probe from the command line, with the pod's port names and IPs", async () => {
      const probe = '{httpGet: {port: admin}, ipFamily: Both, timeoutSeconds: 30}';
      expect(resultsOf(await onNode('probe', '-n', ns.name, 'web', '--probe', probe, '-o', 'json'))).toMatchObject([
        { address: `${podIPs[0]!}:9000`, status: 'ProbeSucceeded' },
        { address: `[${podIPs[1]!}]:9000`, status: 'ProbeFailed' },
      ]);
    });

    it.for([
      [['absent'], 3, 'there is no pod absent'],
      [['pending'], 3, 'has no running container'],
      [['web', '--node-name', 'other'], 3, 'is not on node other'],
      [['web', '--name', 'raedy'], 2, 'it has outside, ready, typo'],
      [['web,a=b'], 2, 'is not a pod name'],
      [['on-host', '--probe', 'tcpSocket: {port: 8080}'], 4, 'hostNetwork'],
    ] as const)('explains %j', async ([args, code, message]) => {
      const result = await onNode('probe', '-n', ns.name, ...args);
      expect(result.stderr).toContain(message);
      expect(result).toMatchObject({ code, stdout: '' });
    });
  });

  describe.concurrent('doctor', () => {
    const doctor = (...args: string[]) => onNode('doctor', '-o', 'json', '--node-name', cluster.node.name, ...args);

    it("passes every check in the agent's pod", async () => {
      const result = await inAgent('doctor', '-o', 'json');
      expect(checksOf(result).filter(({ status }) => status !== 'ok')).toEqual([]);
      expect(result.stdout).toMatch(
        /uid 60973 and holds none.*notices exits at once.*found and entered that of .*containerd .* runs this node's pods/s,
      );
      expect(result.code).toBe(0);
    });

    it('finds a wrong node name, whether or not it may read nodes', async () => {
      const [admin, agent] = await Promise.all([
        doctor('--node-name', 'other'),
        inAgent('doctor', '--node-name', 'other', '-o', 'json'),
      ]);
      expect(failuresOf(admin)).toEqual([expect.stringMatching(/^node name: there is no node "other".*NODE_NAME/)]);
      expect(failuresOf(agent)).toEqual([expect.stringMatching(/^node name: no pod is on a node named "other"/)]);
      expect([admin.code, agent.code]).toEqual([1, 1]);
    });

    it('names each missing permission', async () => {
      const token = await cluster.kubectl(['-n', ns.name, 'create', 'token', 'default']);
      expect(failuresOf(await doctor('--kubeconfig', cluster.writeKubeconfig(token.trim())))).toEqual([
        expect.stringContaining('permissions: may not list pods, watch pods, patch pods/status, create events.'),
      ]);
    });

    it('tells a refused token, and a missing CRI socket', async () => {
      const args = ['--kubeconfig', cluster.writeKubeconfig('wrong'), '--cri-socket', join(cluster.node.state, 'none')];
      expect(failuresOf(await doctor(...args))).toEqual([
        expect.stringMatching(/^API server: .*401/),
        expect.stringMatching(/^CRI socket: .*ENOENT.*containerRuntimeEndpoint/),
      ]);
    });

    it('tells a socket that is no container runtime', async () => {
      const path = join(cluster.node.state, 'not-cri.sock');
      const server = createServer((socket) => socket.destroy()).listen(path);
      await once(server, 'listening');
      const result = await doctor('--cri-socket', path).finally(() => server.close());
      expect(failuresOf(result)).toEqual([expect.stringMatching(/^CRI socket: /)]);
    });

    it('notices a launcher that cannot act as another user', async () => {
      const command = ['setpriv', '--bounding-set=-setuid,-setgid', ...ON_NODE, 'doctor', '-o', 'json'];
      const result = await cluster.node.run([...command, '--node-name', cluster.node.name], { allowFailure: true });
      expect(failuresOf(result)).toEqual([expect.stringMatching(/^pod files: .*SETUID and SETGID/)]);
    });

    it("notices that the node's processes are hidden", async () => {
      const hidden = ['unshare', '--pid', '--fork', '--mount-proc', 'sh', '-c', '"$@"; exit', 'sh'];
      const command = [...hidden, ...ON_NODE, 'doctor', '-o', 'json', '--node-name', cluster.node.name];
      expect(failuresOf(await cluster.node.run(command, { allowFailure: true }))).toEqual([
        expect.stringMatching(/^pod namespace: .*none of its processes is in \/proc.*hostPID/),
      ]);
    });
  });
});
