import type {
  V1ClusterRole,
  V1ConfigMap,
  V1DaemonSet,
  V1Deployment,
  V1MutatingWebhookConfiguration,
  V1NetworkPolicy,
} from '@kubernetes/client-node';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { SYSTEM_NAMESPACES } from '../../src/migrate/takeover-label.js';
import { DEFAULT_OWNER_KINDS } from '../../src/takeover/owners.js';
import { parse } from 'yaml';
import { DEFAULT_UNSUPPORTED_RUNTIME_CLASSES } from '../../src/spec/plan.js';
import { CHART, readRepoFile, renderChart, type RuleFile, RULES } from '../support/deploy/chart.js';
import { toolIfAny } from '../support/deploy/tool-if-any.js';
import { REPO, run } from '../support/run.js';

const helm = await toolIfAny('helm');
const defaults = parse(readRepoFile('deploy/chart/values.yaml')) as Record<string, unknown>;

async function agentPod(values?: object) {
  const daemonSet = (await renderChart(values))('DaemonSet') as V1DaemonSet;
  const { metadata, spec } = daemonSet.spec!.template;
  return {
    daemonSet,
    labels: metadata!.labels,
    spec: spec!,
    agent: spec!.containers[0]!,
    launcher: spec!.containers[1]!,
  };
}

const hooksOf = (pick: (kind: string) => unknown, kind = 'Mutating') =>
  (pick(`${kind}WebhookConfiguration`) as V1MutatingWebhookConfiguration).webhooks!;

describe('the chart', () => {
  it('has the version of the package', () => {
    const { version } = JSON.parse(readRepoFile('package.json')) as { version: string };
    expect(parse(readRepoFile('deploy/chart/Chart.yaml'))).toMatchObject({ version, appVersion: version });
  });

  it("has the agent's default runtime classes", () => {
    expect(defaults.unsupportedRuntimeClasses).toEqual(DEFAULT_UNSUPPORTED_RUNTIME_CLASSES);
  });

  it('has every value in docs/install.md', () => {
    const page = readRepoFile('docs/install.md');
    expect(Object.keys(defaults).filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
  });
});

describe.skipIf(!helm)('the rendered chart', () => {
  it('equals deploy/nsprobe.yaml (if not, run scripts/render-manifests.sh)', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'nsprobe-manifests-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    await run([join(REPO, 'scripts/render-manifests.sh'), join(folder, 'fresh')], { env: { HELM: helm } });
    expect(readRepoFile('deploy/nsprobe.yaml')).toBe(readFileSync(join(folder, 'fresh'), 'utf8'));
  });

  it('passes helm lint', async () => {
    const { stdout } = await run([helm, 'lint', '--strict', '--kube-version=1.30.0', CHART]);
    expect(stdout).toContain('0 chart(s) failed');
  });

  it('grants no more than the agent needs', async () => {
    const { rules } = (await renderChart())('ClusterRole') as V1ClusterRole;
    expect(rules!.map(({ resources, verbs }) => `${String(verbs)} ${String(resources)}`)).toEqual([
      'list,watch pods',
      'patch pods/status',
      'create events',
    ]);
    const { spec, launcher } = await agentPod();
    expect(launcher.securityContext!.capabilities).toEqual({
      drop: ['ALL'],
      add: ['SYS_ADMIN', 'SYS_PTRACE', 'SETUID', 'SETGID'],
    });
    expect([launcher.securityContext!.privileged, spec.hostNetwork].filter(Boolean)).toEqual([]);
  });

  it('mounts nothing of the node but its cgroups, read-only, and lists Events only for shadows or liveness', async () => {
    const hostPathsOf = async (values = {}) =>
      (await agentPod(values)).spec.volumes!.flatMap(({ hostPath }) => hostPath?.path ?? []);
    expect([await hostPathsOf(), await hostPathsOf({ readCgroups: false })]).toEqual([['/sys/fs/cgroup'], []]);
    expect((await agentPod()).agent.volumeMounts!.at(-1)).toMatchObject({ name: 'cgroup', readOnly: true });
    const { rules } = (await renderChart({ shadow: { namespaces: ['*'] } }))('ClusterRole') as V1ClusterRole;
    expect(rules!.at(-1)).toMatchObject({ resources: ['events'], verbs: ['list'] });
  });

  it('turns sandboxes on without liveness, and not without the webhook', async () => {
    const sandboxes = { enabled: true };
    const { launcher } = await agentPod({ sandboxes, webhook: { enabled: true } });
    expect([launcher.command!.includes('stopper'), launcher.command![4], launcher.volumeMounts!.at(-1)!.name]).toEqual([
      false,
      '--relays',
      'cri',
    ]);
    await expect(renderChart({ sandboxes })).rejects.toThrow('sandboxes.enabled needs webhook.enabled');
  });

  it('gives the agent the token and no privilege, and the launcher the reverse, whatever the values', async () => {
    const { spec, agent, launcher } = await agentPod({ privileged: true, liveness: { enabled: true } });
    expect(agent.securityContext).toEqual({
      runAsNonRoot: true,
      runAsUser: 60973,
      runAsGroup: 61973,
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
      seLinuxOptions: { type: 'spc_t' },
    });
    expect(spec.automountServiceAccountToken).toBe(false);
    expect([agent, launcher].map(({ volumeMounts }) => volumeMounts!.map(({ name }) => name))).toEqual([
      ['token', 'launcher', 'state', 'cgroup'],
      ['launcher', 'cri'],
    ]);
  });

  it('gives each container its own resources, and the launcher the user to expect', async () => {
    const values = { resources: { limits: { memory: '1Gi' } }, launcher: { resources: { limits: { memory: '2Gi' } } } };
    const { agent, launcher } = await agentPod({ ...values, agentUser: 2_000_000_000 });
    expect([agent, launcher].map(({ resources }) => resources!.limits!.memory)).toEqual(['1Gi', '2Gi']);
    expect([agent.securityContext!.runAsUser, launcher.command![3]]).toEqual([2_000_000_000, '2000000000']);
  });

  it("gives unsupportedRuntimeClasses to every command in the agent's container", async () => {
    const { agent } = await agentPod({ unsupportedRuntimeClasses: ['wall', 'moat'] });
    expect(agent.env).toContainEqual({ name: 'NSPROBE_UNSUPPORTED_RUNTIME_CLASSES', value: 'wall,moat' });
  });

  it("checks the agent's health without its port", async () => {
    const { agent } = await agentPod();
    const commands = [agent.readinessProbe, agent.livenessProbe].map((each) => each!.exec?.command?.join(' '));
    expect(commands).toEqual(['nsprobe-helper await-ready', 'nsprobe-helper await-beat']);
  });

  it('gives the stopper the namespaces too', async () => {
    const { launcher } = await agentPod({ liveness: { enabled: true }, namespaces: ['*', '!kube-*'] });
    expect(launcher.command!.slice(-3)).toEqual(['stopper', '--namespaces=*,!kube-*', '/run/cri/containerd.sock']);
  });

  it('lets the agent read Events only with liveness', async () => {
    const { rules } = (await renderChart({ liveness: { enabled: true } }))('ClusterRole') as V1ClusterRole;
    expect(rules!.slice(3)).toEqual([{ apiGroups: [''], resources: ['events'], verbs: ['list'] }]);
  });

  it('lets the agent read pods only as its own node with nodeScopedReads, and tells every command so', async () => {
    const pick = await renderChart({ nodeScopedReads: true }, ['--kube-version=1.36.0']);
    expect((pick('ClusterRole') as V1ClusterRole).rules).toEqual([
      { apiGroups: ['authentication.k8s.io'], resources: ['nodes'], verbs: ['impersonate:associated-node'] },
      {
        apiGroups: [''],
        resources: ['pods'],
        verbs: ['impersonate-on:associated-node:list', 'impersonate-on:associated-node:watch'],
      },
      { apiGroups: [''], resources: ['pods/status'], verbs: ['patch'] },
      { apiGroups: [''], resources: ['events'], verbs: ['create'] },
    ]);
    const { env } = (pick('DaemonSet') as V1DaemonSet).spec!.template.spec!.containers[0]!;
    expect(env).toContainEqual({ name: 'NSPROBE_NODE_SCOPED_READS', value: 'true' });
    await expect(renderChart({ nodeScopedReads: true })).rejects.toThrow('needs constrained impersonation');
  });

  it("lets only the monitoring namespaces and those with the label reach the agent's port", async () => {
    const pick = await renderChart({ metricsPort: 19797, webhook: { enabled: true } });
    const names = {
      key: 'kubernetes.io/metadata.name',
      operator: 'In',
      values: expect.arrayContaining(['monitoring']) as unknown,
    };
    expect((pick('NetworkPolicy') as V1NetworkPolicy).spec).toEqual({
      podSelector: (pick('DaemonSet') as V1DaemonSet).spec!.selector,
      policyTypes: ['Ingress'],
      ingress: [
        {
          ports: [{ protocol: 'TCP', port: 19797 }],
          from: [
            { namespaceSelector: { matchExpressions: [names] } },
            { namespaceSelector: { matchLabels: { 'nsprobe.io/scrape': 'allowed' } } },
          ],
        },
      ],
    });
    const { template } = (pick('Deployment') as V1Deployment).spec!;
    expect(template.metadata!.labels, 'the API server must reach the webhook').not.toMatchObject(
      (pick('NetworkPolicy') as V1NetworkPolicy).spec!.podSelector!.matchLabels!,
    );
  });

  it('takes networkPolicy.from in place of its own, and an empty one for nobody', async () => {
    const specFor = async (from: object[]) =>
      ((await renderChart({ networkPolicy: { from } }))('NetworkPolicy') as V1NetworkPolicy).spec!;
    const from = [{ ipBlock: { cidr: '10.0.0.0/8' } }];
    expect((await specFor(from)).ingress).toMatchObject([{ from }]);
    expect(await specFor([])).toEqual({ podSelector: expect.anything() as unknown, policyTypes: ['Ingress'] });
  });

  it.each([{ networkPolicy: { enabled: false } }, { hostNetwork: true }])(
    'makes no NetworkPolicy with %j',
    async (values) => {
      expect((await renderChart(values))('NetworkPolicy')).toBeUndefined();
    },
  );

  it.each([null, { from: null }, { enabled: null }])(
    'has the same defaults where --reuse-values leaves networkPolicy %j',
    async (networkPolicy) => {
      const [usual, reused] = await Promise.all([renderChart(), renderChart({ networkPolicy, nodeScopedReads: null })]);
      expect(reused('NetworkPolicy')).toBeDefined();
      for (const kind of ['NetworkPolicy', 'ClusterRole', 'DaemonSet']) expect(reused(kind)).toEqual(usual(kind));
    },
  );

  it('makes no admission policy when that is turned off', async () => {
    expect((await renderChart({ admissionPolicy: { enabled: false } }))('ValidatingAdmissionPolicy')).toBeUndefined();
  });

  it('ships a quota for a system priority class outside kube-system, as GKE needs', async () => {
    expect((await renderChart())('ResourceQuota')).toMatchObject({
      spec: {
        scopeSelector: {
          matchExpressions: [
            { scopeName: 'PriorityClass', values: ['system-node-critical', 'system-cluster-critical'] },
          ],
        },
      },
    });
    const without = [
      renderChart({ priorityClassName: 'high', controller: { priorityClassName: '' } }),
      renderChart({ priorityClassName: '', controller: { enabled: false } }),
      renderChart({ priorityQuota: { enabled: false } }),
      renderChart({}, ['--namespace=kube-system']),
    ];
    expect((await Promise.all(without)).map((pick) => pick('ResourceQuota'))).toEqual(Array(4).fill(undefined));
  });

  it("may use OpenShift's privileged SCC only where that API exists", async () => {
    const pick = await renderChart({}, ['--api-versions=security.openshift.io/v1']);
    expect(pick('Role')).toMatchObject({ rules: [{ resourceNames: ['privileged'], verbs: ['use'] }] });
    expect(pick('RoleBinding')).toMatchObject({ subjects: [{ name: 'nsprobe', namespace: 'nsprobe' }] });
    expect((await renderChart())('Role')).toBeUndefined();
  });

  it("gives the launcher SELinux's spc_t", async () => {
    expect((await agentPod()).launcher.securityContext!.seLinuxOptions).toEqual({ type: 'spc_t' });
  });

  it.each([
    [{}, { type: 'RollingUpdate', rollingUpdate: { maxSurge: '10%', maxUnavailable: 0 } }],
    [{ maxUnavailable: 3 }, { type: 'RollingUpdate', rollingUpdate: { maxSurge: 3, maxUnavailable: 0 } }],
    [{ hostNetwork: true }, { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: '10%' } }],
    [{ hostNetwork: true, updateStrategy: { type: 'OnDelete' } }, { type: 'OnDelete' }],
  ])('with %j, upgrades by %j', async (values, strategy) => {
    expect((await agentPod(values)).daemonSet.spec!.updateStrategy).toEqual(strategy);
  });

  it('runs a controller that may only watch, patch a status and create an Event, unless that is turned off', async () => {
    const pick = await renderChart({ controller: { graceSeconds: 86_400, whenUnverified: 'hold' } }, [
      '--namespace=ops',
    ]);
    const { rules } = pick('ClusterRole', 'nsprobe-controller') as V1ClusterRole;
    expect(rules!.map(({ resources, verbs }) => `${String(verbs)} ${String(resources)}`)).toEqual([
      'list,watch pods,nodes',
      'patch pods/status',
      'create events',
    ]);
    const { args } = (pick('Deployment', 'nsprobe-controller') as V1Deployment).spec!.template.spec!.containers[0]!;
    expect(args).toEqual(
      expect.arrayContaining(['--grace-seconds=86400', '--when-unverified=hold', '--own-namespace=ops']),
    );

    const off = await renderChart({ controller: { enabled: false }, podMonitor: { enabled: true } });
    const kinds = ['Deployment', 'ClusterRole', 'ServiceAccount', 'PodMonitor'];
    expect(kinds.filter((kind) => off(kind, 'nsprobe-controller'))).toEqual([]);
    expect(off('Pod')).toMatchObject({ spec: { serviceAccountName: 'nsprobe' } });
  });

  it('has the same controller and hooks where --reuse-values leaves their values out', async () => {
    const [usual, reused] = await Promise.all([
      renderChart(),
      renderChart({ controller: null, hooks: null, updateStrategy: null }),
    ]);
    for (const [kind, name] of [
      ['Deployment', 'nsprobe-controller'],
      ['Pod', 'nsprobe-test'],
      ['Pod'],
      ['DaemonSet'],
    ]) {
      expect(reused(kind!, name)).toBeDefined();
      expect(reused(kind!, name)).toEqual(usual(kind!, name));
    }
  });

  it('puts an agent on every Linux node', async () => {
    const { spec } = await agentPod();
    expect(spec).toMatchObject({
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      tolerations: [{ operator: 'Exists' }],
      priorityClassName: 'system-node-critical',
    });
  });

  it('applies its options, and keeps what the user may not replace', async () => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const { labels, spec, agent, launcher } = await agentPod({
      image: { repository: 'registry.example.com:5000/nsprobe', digest },
      privileged: true,
      hostNetwork: true,
      liveness: { enabled: true, criSocket: 'unix:///run/k3s/containerd/containerd.sock' },
      metricsPort: 19797,
      extraArgs: ['--a: #b'],
      namespaces: ['*', '!kube-*'],
      nodeSelector: { pool: 'web' },
      podLabels: { team: 'true', 'app.kubernetes.io/name': 'other' },
    });
    expect(labels).toMatchObject({ team: 'true', 'app.kubernetes.io/name': 'nsprobe' });
    expect(spec).toMatchObject({
      hostNetwork: true,
      nodeSelector: { 'kubernetes.io/os': 'linux', pool: 'web' },
      volumes: [{}, {}, {}, {}, { hostPath: { path: '/run/k3s/containerd' } }],
    });
    expect(agent).toMatchObject({
      image: `registry.example.com:5000/nsprobe@${digest}`,
      ports: [{ containerPort: 19797 }],
    });
    expect(launcher).toMatchObject({ image: agent.image, securityContext: { privileged: true } });
    // The API server refuses this beside `privileged`.
    expect(launcher.securityContext).not.toHaveProperty('allowPrivilegeEscalation');
    expect(agent.args).toEqual(
      expect.arrayContaining(['--metrics-address=:19797', '--a: #b', '--namespaces=*,!kube-*']),
    );
  });

  it('carries the rules and the dashboard, and links each alert to its runbook entry', async () => {
    const runbookUrl = 'https://docs.example.com/alerts';
    const pick = await renderChart({ prometheusRule: { enabled: true, runbookUrl }, dashboard: { enabled: true } });
    const { spec } = pick('PrometheusRule') as { spec: RuleFile };
    expect(spec).toMatchObject(RULES);
    expect(spec.groups[0]!.rules[0]!.annotations!.runbook_url).toBe(`${runbookUrl}#nsprobeagentmissing`);
    expect((pick('ConfigMap') as V1ConfigMap).data!['nsprobe.json']!.trim()).toBe(
      readRepoFile('deploy/chart/files/dashboard.json').trim(),
    );
  });

  it.each([
    ['v1', '--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy'],
    ['v1', '--kube-version=1.36.0'],
    ['v1', '--kube-version=v1.36.0-gke.1000'],
    ['v1beta1', '--kube-version=1.35.9'],
  ])('injects gates through the %s API with %s', async (version, flag) => {
    const pick = await renderChart({ gateInjection: { enabled: true } }, [flag]);
    expect(pick('MutatingAdmissionPolicy')).toMatchObject({ apiVersion: `admissionregistration.k8s.io/${version}` });
  });

  it('runs two webhooks under a disruption budget, which fail open and move only what the agents would run', async () => {
    const pick = await renderChart({ webhook: { enabled: true }, namespaces: ['a*'], liveness: { enabled: true } });
    const { spec } = pick('Deployment') as V1Deployment;
    expect([spec!.replicas, pick('PodDisruptionBudget')]).toMatchObject([2, { spec: { selector: spec!.selector } }]);
    expect(spec!.template.spec!.containers[0]!.args).toEqual(expect.arrayContaining(['--namespaces=a*', '--liveness']));
    expect(new Set(hooksOf(pick).map(({ failurePolicy }) => failurePolicy))).toEqual(new Set(['Ignore']));
    expect((await renderChart())('Deployment')).toBeUndefined();
  });

  it('tells the webhook where the agents run, and which owners to trust', async () => {
    const argsWith = async (values: object) =>
      ((await renderChart(values))('Deployment') as V1Deployment).spec!.template.spec!.containers[0]!.args!;
    const [nodeSelector, tolerations] = [{ pool: 'web' }, [{ key: 'gpu', operator: 'Exists' }]];
    const args = await argsWith({ webhook: { enabled: true }, nodeSelector, tolerations });
    expect(args).toContain(`--owner-kinds=${DEFAULT_OWNER_KINDS.join()}`);
    const placement = args.find((arg) => arg.startsWith('--agent-placement='))!.replace(/^.*?=/, '');
    expect(JSON.parse(placement)).toMatchObject({ nodeSelector, tolerations });
    expect(await argsWith({ webhook: { enabled: true, ownerKinds: [] } })).toContain('--owner-kinds=');
  });

  it("registers each webhook as AKS and GKE want it, beside the user's own selector", async () => {
    const own = { key: 'team', operator: 'Exists' };
    const gateInjection = { enabled: true, namespaceSelector: { matchExpressions: [own] } };
    const pick = await renderChart({ webhook: { enabled: true }, gateInjection }, ['--kube-version=1.30.0']);
    for (const kind of ['Mutating', 'Validating'] as const) {
      expect(pick(`${kind}WebhookConfiguration`)).toHaveProperty(
        ['metadata', 'annotations', 'admissions.enforcer/disabled'],
        'true',
      );
      for (const { rules, namespaceSelector } of hooksOf(pick, kind)) {
        expect(rules).toMatchObject([{ scope: 'Namespaced', resources: ['pods'] }]);
        expect(namespaceSelector!.matchExpressions!.slice(-2)).toEqual([
          { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: SYSTEM_NAMESPACES },
          { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] },
        ]);
      }
    }
    expect(hooksOf(pick)[0]!.namespaceSelector!.matchExpressions![0]).toEqual(own);
  });

  it('calls /check where it can change no pod, and refuses none for want of it', async () => {
    const pick = await renderChart({ webhook: { enabled: true, failurePolicy: 'Fail' } });
    expect(hooksOf(pick).map(({ clientConfig }) => clientConfig.service!.path)).not.toContain('/check');
    const check = { failurePolicy: 'Ignore', clientConfig: { service: { path: '/check' } } };
    expect(hooksOf(pick, 'Validating')).toMatchObject([check, check]);
  });

  it.each([
    ['--kube-version=1.30.0', true],
    ['--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy', false],
  ])('injects gates through the webhook or the policy, never both, with %s', async (flag, isByWebhook) => {
    const pick = await renderChart({ gateInjection: { enabled: true }, webhook: { enabled: true } }, [flag]);
    const paths = hooksOf(pick).map(({ clientConfig }) => clientConfig.service!.path);
    expect([paths.includes('/gates'), !pick('MutatingAdmissionPolicy')]).toEqual([isByWebhook, isByWebhook]);
  });

  it.each([
    ['failurePolicy', { webhook: { failurePolicy: 'ignore' } }],
    ['ownerKinds', { webhook: { ownerKinds: ['apps/ReplicaSet'] } }],
    ['port', { webhook: { port: 443 } }],
    ['name', { webhook: { issuerRef: { kind: 'ClusterIssuer' } } }],
    ['nodeAfinity', { controller: { affinity: { nodeAfinity: {} } } }],
    ['privilegd', { privilegd: true }],
    ['enabled', { admissionPolicy: { enabled: 'false' } }],
    ['repository', { image: { repository: 'registry.example.com/nsprobe:0.1.0' } }],
    // Its directory would be the node's whole filesystem.
    ['criSocket', { liveness: { criSocket: '/containerd.sock' } }],
    ['namespaces', { namespaces: ["it's"] }],
    ['from', { networkPolicy: { from: [{}] } }],
    ['namespaceSelectr', { networkPolicy: { from: [{ namespaceSelectr: {} }] } }],
    ['nodeScopedReads', { nodeScopedReads: 'false' }],
    ['whenUnverified', { controller: { whenUnverified: 'Hold' } }],
    ['graceSeconds', { controller: { graceSeconds: 0 } }],
    ['maxSurg', { updateStrategy: { rollingUpdate: { maxSurg: 1 } } }],
    ['agentUser', { agentUser: 0 }],
    ['launcher', { launcher: null }],
    ['maxUnavailable', { maxUnavailable: 0 }],
    ['unsupportedRuntimeClasses', { unsupportedRuntimeClasses: ["it's"] }],
  ])('refuses a bad %s by name', async (name, values) => {
    await expect(renderChart(values)).rejects.toThrow(new RegExp(`schema.*${name}`, 's'));
  });
});
