/** `suite` names another Debian release than the machine's, from which only the named packages are taken. */
export type Source = ({ apt: string; suite?: string } | { conda: string }) & {
  /** The program's file name, if that is not its key. */
  file?: string;
  /** A copy on PATH is used only if, run with these arguments, it prints a match. */
  accept?: [args: string, version: RegExp];
};

const kubernetes: Source = { conda: 'kubernetes-server=1.34.3', accept: ['--version', /v1\.3[45]\./] };
const kubernetes130: Source = { conda: 'kubernetes-server=1.30.3', accept: ['--version', /v1\.30\./] };
const containerd2: Source = { apt: 'containerd', suite: 'forky', accept: ['-v', /\sv?2\.\d+\.\d/] };

/** Where each third-party program comes from when it is not on PATH. Several packages are separated by spaces. */
export const PACKAGES = {
  'aarch64-linux-gnu-gcc': { apt: 'gcc-aarch64-linux-gnu libc6-dev-arm64-cross' },
  actionlint: { conda: 'actionlint' },
  buildah: { apt: 'buildah' },
  busybox: { apt: 'busybox-static' },
  containerd: { apt: 'containerd' },
  'containerd-shim-runc-v2': { apt: 'containerd' },
  'containerd-shim-runc-v2@2': { ...containerd2, file: 'containerd-shim-runc-v2' },
  'containerd@2': { ...containerd2, file: 'containerd' },
  cosign: { conda: 'cosign=3.0.4', accept: ['version', /GitVersion:\s+v?3\./] },
  crane: { conda: 'crane=0.21.6' },
  'crun@1.27': { conda: 'crun=1.27', file: 'crun', accept: ['--version', /^crun version 1\.27\b/] },
  ctr: { apt: 'containerd' },
  'ctr@2': { ...containerd2, file: 'ctr' },
  curl: { apt: 'curl' },
  'docker-registry': { apt: 'docker-registry' },
  etcd: { apt: 'etcd-server' },
  helm: { conda: 'kubernetes-helm' },
  'host-local': { apt: 'containernetworking-plugins' },
  htpasswd: { apt: 'apache2-utils' },
  ip: { apt: 'iproute2' },
  jq: { apt: 'jq' },
  'kube-apiserver': kubernetes,
  'kube-apiserver@1.30': { ...kubernetes130, file: 'kube-apiserver' },
  'kube-controller-manager': kubernetes,
  'kube-controller-manager@1.30': { ...kubernetes130, file: 'kube-controller-manager' },
  'kube-proxy': kubernetes,
  'kube-scheduler': kubernetes,
  'kube-scheduler@1.30': { ...kubernetes130, file: 'kube-scheduler' },
  kubectl: { conda: 'kubernetes-client=1.34.3', accept: ['version --client', /Client Version: v1\.3[3-5]\.\d+\s/] },
  'kubectl@1.30': { conda: 'kubernetes-client=1.30.3', file: 'kubectl', accept: ['version --client', /: v1\.30\./] },
  kubelet: kubernetes,
  'kubelet@1.30': { ...kubernetes130, file: 'kubelet' },
  mariadbd: { apt: 'mariadb-server' },
  mongod: { conda: 'mongodb' },
  mysqld: { conda: 'mysql-server=9 mysql-client=9', accept: ['--version', /Ver 9\./] },
  nginx: { apt: 'nginx' },
  node20: { conda: 'nodejs=20', file: 'node', accept: ['--version', /^v20\.(19|2\d)\./] },
  node24: { conda: 'nodejs=24', file: 'node', accept: ['--version', /^v24\./] },
  openssl: { apt: 'openssl' },
  pgbouncer: { apt: 'pgbouncer' },
  // Debian's programs are not on PATH, and its pg_isready is a Perl wrapper.
  postgres: { conda: 'postgresql' },
  'postgres@18': { conda: 'postgresql=18', file: 'postgres', accept: ['--version', /\) 18\./] },
  // Debian's build, whose version ends in +ds, has no Kubernetes discovery.
  prometheus: { conda: 'prometheus', accept: ['--version', /version [\d.]+ /] },
  promtool: { apt: 'prometheus' },
  'qemu-aarch64-static': { apt: 'qemu-user-static' },
  'redis-cli': { apt: 'redis-server' },
  'redis-server': { apt: 'redis-server' },
  runc: { apt: 'runc' },
  'runc@1.4': { conda: 'runc=1.4', file: 'runc', accept: ['--version', /^runc version 1\.4\./] },
  runsc: { apt: 'runsc', suite: 'trixie' },
  socat: { apt: 'socat' },
  syft: { conda: 'syft=1.44.0', accept: ['--version', /^syft 1\./] },
  'valkey-server': { conda: 'valkey-server' },
  wget: { apt: 'wget' },
  'xtables-legacy-multi': { apt: 'iptables' },
} satisfies Record<string, Source>;

export type ToolName = keyof typeof PACKAGES;
