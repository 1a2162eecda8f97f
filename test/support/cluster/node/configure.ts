import { randomUUID } from 'node:crypto';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { run } from '../../run.js';
import { TEST_IMAGE } from '../images/test-image.js';
import { locate, tool } from '../tools/index.js';
import {
  apiIpOf,
  asHost,
  CRI_SOCKET,
  inFamilies,
  inPrimaryFamily,
  type IpFamilies,
  type NodeAddresses,
  NODE_NAME,
  SERVICE_RANGES,
} from './addresses.js';
import { readSpec } from './spec.js';
import { ociRuntimeAt, toolAt, type Versions } from './versions.js';

export const SERVICES = [
  'etcd',
  'containerd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
] as const;
export type Service = (typeof SERVICES)[number];

const QPS = 1000;

type Flags = Record<string, string | number | boolean>;

/** Writes the credentials, configuration and command line of every service into the first node's folder. */
export async function configure(state: string): Promise<void> {
  const write = writerIn(state);
  const { addresses, ipFamilies, versions } = readSpec(state);
  const nodeIp = inPrimaryFamily(ipFamilies, [addresses.ipv4, addresses.ipv6]);

  // One self-signed certificate is the TLS pair, the root CA and the service account key.
  const [cert, key] = [join(state, 'cert.pem'), join(state, 'key.pem')];
  await run([
    await tool('openssl'),
    ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=nsprobe-test'.split(' '),
    ...['-addext', `subjectAltName=IP:${apiIpOf(ipFamilies)},IP:${nodeIp},IP:127.0.0.1,DNS:kubernetes.default.svc`],
    ...['-keyout', key, '-out', cert],
  ]);
  const [adminToken, nodeToken] = [randomUUID(), randomUUID()];
  write('admin.token', adminToken);
  const admin = write('kubeconfig', kubeconfigFor(state, adminToken));
  const tokens = `${adminToken},admin,1,system:masters\n${nodeToken},system:node:${NODE_NAME},2,system:nodes\n`;
  const controller = { kubeconfig: admin, 'leader-elect': false, 'secure-port': 0 };
  const unthrottled = { 'kube-api-qps': QPS, 'kube-api-burst': QPS };

  const flags: Record<Service, Flags> = {
    etcd: { 'data-dir': '/var/lib/etcd' },
    'kube-apiserver': {
      'etcd-servers': 'http://127.0.0.1:2379',
      'advertise-address': nodeIp,
      'secure-port': 443,
      'service-cluster-ip-range': inFamilies(ipFamilies, SERVICE_RANGES).join(','),
      'tls-cert-file': cert,
      'tls-private-key-file': key,
      'token-auth-file': write('tokens.csv', tokens),
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': cert,
      'service-account-signing-key-file': key,
      'authorization-mode': 'Node,RBAC',
      'allow-privileged': true,
      // There is no kube-proxy, so it must dial a webhook's pods itself.
      'enable-aggregator-routing': true,
      'kubelet-preferred-address-types': 'InternalIP',
      ...(versions.kubernetes !== '1.30' && {
        'feature-gates': 'MutatingAdmissionPolicy=true',
        'runtime-config': 'admissionregistration.k8s.io/v1beta1=true',
      }),
      'audit-policy-file': write('audit-policy.json', AUDIT_POLICY),
      'audit-log-path': join(state, 'audit.log'),
      'audit-log-maxsize': 4096,
    },
    'kube-controller-manager': {
      ...controller,
      ...unthrottled,
      'root-ca-file': cert,
      'service-account-private-key-file': key,
      'flex-volume-plugin-dir': join(state, 'volume-plugins'),
      // A test that stops kubelet or the API server must not have its pods marked unready for it.
      'node-monitor-grace-period': '1h',
    },
    'kube-scheduler': { ...controller, ...unthrottled },
    ...(await workerFlags(state, kubeconfigFor(state, nodeToken))),
  };
  await writeCommands(state, flags);
  mkdirSync(join(state, 'apps'));
}

/** Like `configure`, for a node that runs only containerd and kubelet. `firstState` is the first node's folder. */
export async function configureWorker(state: string, firstState: string): Promise<void> {
  for (const file of ['cert.pem', 'key.pem', 'kubeconfig']) copyFileSync(join(firstState, file), join(state, file));
  // The API server reads its tokens only when it starts. Impersonation gives the same rights as a node's own token.
  const user = {
    token: readFileSync(join(firstState, 'admin.token'), 'utf8'),
    as: `system:node:${readSpec(state).addresses.name}`,
    'as-groups': ['system:nodes'],
  };
  const kubeconfig = { ...kubeconfigFor(state, user.token), users: [{ name: 'test', user }] };
  await writeCommands(state, await workerFlags(state, kubeconfig));
}

function writerIn(state: string) {
  return (name: string, content: string | object) => {
    const path = join(state, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
    return path;
  };
}

async function workerFlags(state: string, kubeconfig: object): Promise<Record<'containerd' | 'kubelet', Flags>> {
  const write = writerIn(state);
  const { addresses, ipFamilies, versions } = readSpec(state);
  write('cni/10-test.conflist', network(ipFamilies, addresses));
  mkdirSync(join(state, 'static-pods'));
  return {
    containerd: { config: write('containerd.toml', await containerdConfig(state, versions)) },
    kubelet: {
      config: write('kubelet.json', kubeletConfig(state, versions)),
      kubeconfig: write('kubelet.kubeconfig', kubeconfig),
      'node-ip': inFamilies(ipFamilies, [addresses.ipv4, addresses.ipv6]).join(','),
      // Kubelet's clean-up counts a container that is still starting as dead. With the default of 1, it then now and
      // again removes the one before, and the pod's status loses the `lastState` that tests read.
      'maximum-dead-containers-per-container': 2,
    },
  };
}

async function writeCommands(state: string, flags: Partial<Record<Service, Flags>>): Promise<void> {
  const { versions } = readSpec(state);
  const commands: Record<string, string[]> = {};
  for (const [service, values] of Object.entries(flags)) {
    const args = Object.entries(values).map(([name, value]) => `--${name}=${String(value)}`);
    commands[service] = [await toolAt(versions, service as Service), ...args];
  }
  writerIn(state)('services.json', commands);
}

export function kubeconfigFor(state: string, token: string, server?: string): object {
  server ??= `https://${asHost(apiIpOf(readSpec(state).ipFamilies))}`;
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': join(state, 'cert.pem') } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
}

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Request', userGroups: ['system:serviceaccounts'] }, { level: 'None' }],
};

const network = (ipFamilies: IpFamilies, { podRanges }: NodeAddresses) => ({
  cniVersion: '0.4.0',
  name: 'test',
  plugins: [
    {
      type: 'bridge',
      bridge: 'cni0',
      isGateway: true,
      ipam: {
        type: 'host-local',
        ranges: inFamilies(ipFamilies, podRanges).map((subnet) => [{ subnet }]),
        routes: inFamilies(ipFamilies, ['0.0.0.0/0', '::/0']).map((dst) => ({ dst })),
      },
    },
  ],
});

/** containerd 2 migrates this format as it starts. */
async function containerdConfig(state: string, versions: Versions): Promise<string> {
  const disabled = [
    'io.containerd.internal.v1.opt',
    ...(versions.containerd === '2' ? ['io.containerd.nri.v1.nri'] : []),
  ];
  const shimOptions = versions.crun ? `options = { BinaryName = ${JSON.stringify(await ociRuntimeAt(versions))} }` : '';
  return `version = 2
disabled_plugins = ${JSON.stringify(disabled)}
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${TEST_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
${shimOptions}
# gvisor.ts puts the program there, for the tests that need it.
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.gvisor]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = ${JSON.stringify(join(state, 'gvisor/runsc-adapter'))}, Root = "/run/containerd/runsc" }
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = ${JSON.stringify(dirname((await locate('host-local')).binary))}
conf_dir = ${JSON.stringify(join(state, 'cni'))}
`;
}

function kubeletConfig(state: string, versions: Versions): object {
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: `unix://${CRI_SOCKET}`,
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    tlsCertFile: join(state, 'cert.pem'),
    tlsPrivateKeyFile: join(state, 'key.pem'),
    cgroupDriver: 'cgroupfs',
    cgroupRoot: `/${basename(state)}`,
    failSwapOn: false,
    oomScoreAdj: 0,
    resolvConf: '',
    // There is no DNS. With no address here, every pod gets a Warning; with this one, lookups fail at once.
    clusterDNS: ['127.0.0.1'],
    makeIPTablesUtilChains: false,
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'nodefs.available': '0%' },
    volumePluginDir: join(state, 'volume-plugins'),
    staticPodPath: join(state, 'static-pods'),
    maxPods: 400,
    kubeAPIQPS: QPS,
    kubeAPIBurst: QPS,
    ...(versions.kubernetes !== '1.30' && {
      failCgroupV1: false,
      // Without this, a container's second restart waits 10 s and its third 20 s.
      featureGates: { KubeletCrashLoopBackOffMax: true },
      crashLoopBackOff: { maxContainerRestartPeriod: '2s' },
    }),
  };
}
