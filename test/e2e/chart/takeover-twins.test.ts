// Each kind of pod that other software cares about, made twice: under kubelet, and in a namespace that is taken over.
import type { V1MutatingWebhookConfiguration, V1Pod } from '@kubernetes/client-node';
import { isDeepStrictEqual } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import {
  appContainer,
  cluster,
  condition,
  containerStatus,
  describeCluster,
  isReady,
  type Namespace,
  type PodOptions,
  TEST_IMAGE,
  tool,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { http } from '../../support/cluster/twins.js';
import { readRepoFile } from '../../support/deploy/chart.js';
import { nsprobe } from '../../support/deploy/nsprobe.js';
import { installChart, uninstallChart } from '../../support/deploy/release.js';
import { startInjector } from '../../support/takeover/injector.js';
import { LABEL, takeOverNamespace } from '../../support/takeover/label.js';
import { injectConsul, injectIstio, ownedBy } from '../../support/takeover/stand-ins.js';

const APP = { listen: ['0.0.0.0:8080'], readinessProbe: http({ failureThreshold: 1 }) };
const POD_IP = { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } };
const ourGates = ({ spec }: V1Pod) =>
  spec!.readinessGates?.map(({ conditionType }) => conditionType).filter((type) => type.startsWith('nsprobe')) ?? [];
const ourAnnotations = ({ metadata }: V1Pod) =>
  Object.keys(metadata!.annotations ?? {}).filter((key) => key.includes('nsprobe'));
const reasonsIn = ({ metadata }: V1Pod) => metadata!.annotations?.['takeover.nsprobe.io/record'];
const fixture = (name: string) =>
  readRepoFile(`test/fixtures/takeover/${name}.yaml`).replaceAll('image: busybox', `image: ${TEST_IMAGE}`);

describeCluster("a takeover, beside kubelet's twin", () => {
  const [kubelets, taken, onLoopback] = [
    useNamespace('twin-kubelet'),
    useNamespace('twin-taken'),
    useNamespace('twin-localhost'),
  ];
  const inBoth = <T>(work: (ns: Namespace) => Promise<T>, second = taken) =>
    Promise.all([work(kubelets), work(second)]);
  const kubectl = async (ns: Namespace, args: string[], input?: string) =>
    cluster.node.run([await tool('kubectl'), '-n', ns.name, ...args], { input, allowFailure: true });
  // With no toleration, the DaemonSet leaves out every tainted node.
  const values = () => ({
    webhook: { enabled: true, replicas: 1 },
    liveness: { enabled: true, criSocket: cluster.node.criSocket },
    tolerations: [],
  });

  beforeAll(async () => {
    await installChart(cluster, values());
    await Promise.all([takeOverNamespace(taken), takeOverNamespace(onLoopback, 'localhost')]);
  });
  afterAll(() => uninstallChart(cluster));

  describe.concurrent('of a pod', () => {
    const containerIsReady = (pod: V1Pod) => containerStatus(pod)!.ready;
    const containersAreReady = (pod: V1Pod) => condition(pod, 'ContainersReady')!.status === 'True';
    const ownedByKind = (apiVersion: string, kind: string) => ({ metadata: ownedBy(apiVersion, kind) });
    const annotated = (key: string, value: string) => ({ metadata: { annotations: { [key]: value } } });
    const awsGate = { spec: { readinessGates: [{ conditionType: 'target-health.elbv2.k8s.aws/web' }] } };

    it.for<[string, PodOptions, (pod: V1Pod) => boolean, string | undefined]>([
      ['argo', ownedByKind('argoproj.io/v1alpha1', 'Workflow'), containerIsReady, 'Argo Workflows'],
      ['cnpg', ownedByKind('postgresql.cnpg.io/v1', 'Cluster'), containersAreReady, 'CloudNativePG'],
      ['unknown', ownedByKind('example.com/v1', 'Widget'), containerIsReady, 'webhook.ownerKinds'],
      ['kuma', annotated('kuma.io/sidecar-injected', 'true'), containerIsReady, 'Kuma'],
      ['priority', annotated('apps.kruise.io/container-launch-priority', 'Ordered'), containerIsReady, 'OpenKruise'],
      ['aws', awsGate, containersAreReady, 'AWS'],
      ['strimzi', ownedByKind('core.strimzi.io/v1beta2', 'StrimziPodSet'), isReady, undefined],
      ['kruise', ownedByKind('apps.kruise.io/v1alpha1', 'CloneSet'), isReady, undefined],
    ])('lets %s see the app break and recover', async ([name, options, seesHealthy, reason]) => {
      const [, pod] = await inBoth(async (ns) => {
        const app = await ns.app(await ns.createPod(name, { app: APP, ...options }));
        await ns.waitForRunning(name);
        await ns.waitForPod(name, 'to be seen healthy', seesHealthy);
        await app.setMode('503');
        return ns.waitForPod(name, 'to be seen broken', (each) => !seesHealthy(each));
      });
      expect(ourGates(pod)).toEqual(reason ? [] : ['nsprobe.io/ready']);
      expect(reasonsIn(pod)).toContain(reason ?? '"stayed":[]');
    });

    it("keeps Tekton's steps waiting for a sidecar, which only the pod's own label overrides", async () => {
      const task = parse(fixture('task-with-sidecar')) as V1Pod;
      const [step, sidecar] = task.spec!.containers;
      step!.command = ['sleep', '600'];
      sidecar!.command = ['sleep', '600'];
      const isSidecarReady = async (ns: Namespace, name: string, labels = {}) => {
        await cluster.api.post(`${ns.path}/pods`, { ...task, metadata: { ...task.metadata, name, labels } });
        const pod = await ns.waitForPod(
          name,
          'to have a ready step',
          (each) => containerStatus(each)?.ready && containerStatus(each, sidecar!.name)?.started,
        );
        return containerStatus(pod, sidecar!.name)!.ready;
      };
      const forced = isSidecarReady(taken, 'forced-task', { [LABEL]: 'enabled' });
      expect([await inBoth((ns) => isSidecarReady(ns, 'task')), await forced]).toEqual([[false, false], true]);
    });

    it("gives Jenkins's operator no cause to make its pod again", async () => {
      const wanted = { ...APP.readinessProbe, httpGet: { port: 8080, path: '/', scheme: 'HTTP' }, successThreshold: 1 };
      const differs = async (ns: Namespace, name = 'jenkins', labels = {}) => {
        const { spec } = await ns.createPod(name, {
          app: APP,
          labels,
          ...ownedByKind('jenkins.io/v1alpha2', 'Jenkins'),
        });
        return !isDeepStrictEqual(spec!.containers[0]!.readinessProbe, wanted);
      };
      expect([await inBoth((ns) => differs(ns)), await differs(taken, 'forced', { [LABEL]: 'enabled' })]).toEqual([
        [false, false],
        true,
      ]);
    });

    it("that binds only its own IP is not restarted for the label's localhost", async () => {
      const app = { listen: ['$(POD_IP):8080'], env: [POD_IP], livenessProbe: http({ failureThreshold: 5 }) };
      await inBoth((ns) => ns.createPod('own-ip', { app }), onLoopback);
      const { message } = await onLoopback.waitForReason('own-ip', 'ProbeFailed', 'nsprobe.io/live');
      await (await kubelets.app('own-ip')).waitForConnections(5);
      const restarts = await inBoth(async (ns) => containerStatus(await ns.pod('own-ip'))!.restartCount, onLoopback);
      expect([restarts, message]).toEqual([[0, 0], expect.stringContaining('only: bind 0.0.0.0')]);
    });

    const windows = { matchExpressions: [{ key: 'kubernetes.io/os', operator: 'In', values: ['windows'] }] };
    it.for<[string, PodOptions['spec'], string]>([
      ['virtual', { nodeSelector: { type: 'virtual-kubelet' } }, 'a virtual node'],
      ['fargate', { schedulerName: 'fargate-scheduler' }, 'Fargate'],
      [
        'windows',
        {
          affinity: {
            nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [windows] } },
          },
        },
        'Windows',
      ],
      [
        'tainted',
        { nodeSelector: { pool: 'gpu' }, tolerations: [{ key: 'gpu', operator: 'Exists' }] },
        'leaves some nodes out',
      ],
    ])('that is for a %s node changes nothing in its spec', async ([name, spec, reason]) => {
      const [twin, pod] = await inBoth((ns) => ns.createPod(name, { app: APP, spec }));
      expect([pod.spec, reasonsIn(pod)]).toEqual([twin.spec, expect.stringContaining(reason)]);
    });
  });

  describe.concurrent('under a mesh', () => {
    const relay = { image: TEST_IMAGE, command: 'nc -ll -p 15020 -e nc $(POD_IP) 8080'.split(' '), env: [POD_IP] };
    /** Consul opens the listener for a probe only if it finds the probe in the pod. */
    const consul = (pod: V1Pod) => {
      const exposed = pod.spec!.containers[0]!.readinessProbe ? ['0.0.0.0:20400'] : [];
      return injectConsul(pod, appContainer({ name: 'consul-dataplane', listen: ['0.0.0.0:20000', ...exposed] }));
    };
    /** Under a strict policy, Linkerd's proxy lets in localhost, and others only for a probe that is in the pod. */
    const linkerdsPolicy = (pod: V1Pod) => {
      const mode = pod.spec!.containers[0]!.readinessProbe ? 'ok' : '503';
      pod.spec!.containers.push(appContainer({ name: 'policy', listen: ['$(POD_IP):4191'], mode, env: [POD_IP] }));
      return pod;
    };
    const readyPod = async (ns: Namespace, name: string, injector: string, app: PodOptions['app'] = APP) => {
      await ns.createPod(name, { app, labels: { injector } });
      return ns.waitForReady(name);
    };

    beforeAll(async () => {
      const removals = await Promise.all([
        startInjector('istio-sidecar-injector', kubelets, (pod) => injectIstio(pod, relay)),
        startInjector('consul-connect-injector', kubelets, consul),
        startInjector('shop-consul-connect-injector', kubelets, consul),
        startInjector('strict-linkerd', kubelets, linkerdsPolicy),
      ]);
      return () => Promise.all(removals.map((remove) => remove()));
    });

    it("probes the app and not Istio's relay", async () => {
      const [, pod] = await inBoth((ns) => readyPod(ns, 'istio', 'istio-sidecar-injector'));
      expect(condition(pod, 'nsprobe.io/ready-app')!.message).toContain(`${pod.status!.podIP!}:8080`);
    });

    it("reaches localhost, which Istio's relay does not", async () => {
      const app = { ...APP, listen: ['127.0.0.1:8080'] };
      await kubelets.createPod('istio-loopback', { app, labels: { injector: 'istio-sidecar-injector' } });
      await readyPod(onLoopback, 'istio-loopback', 'istio-sidecar-injector', app);
      await waitFor('kubelet to fail', async () =>
        (await kubelets.events('istio-loopback')).some(({ reason }) => reason === 'Unhealthy'),
      );
      expect(isReady(await kubelets.pod('istio-loopback'))).toBe(false);
    });

    it('leaves a probe where Istio captures loopback', async () => {
      const metadata = { annotations: { 'traffic.sidecar.istio.io/includeOutboundIPRanges': '127.1.0.0/16' } };
      const [twin, pod] = await inBoth(async (ns) => {
        await ns.createPod('captured', { app: APP, labels: { injector: 'istio-sidecar-injector' }, metadata });
        return ns.waitForReady('captured');
      });
      expect([pod.spec, reasonsIn(pod)]).toEqual([twin.spec, expect.stringContaining('includeOutboundIPRanges')]);
    });

    it.for([taken, onLoopback])("leaves Consul's probes, in $name", async (second) => {
      const [twin, pod] = await inBoth((ns) => readyPod(ns, second.name, 'consul-connect-injector'), second);
      expect([pod.spec, reasonsIn(pod)]).toEqual([twin.spec, expect.stringContaining('only while the probe is in')]);
    });

    it('goes to localhost when Consul has its turn after nsprobe', async () => {
      const [, pod] = await inBoth((ns) => readyPod(ns, 'late-consul', 'shop-consul-connect-injector'));
      expect(condition(pod, 'nsprobe.io/ready')!.message).toContain('127.0.0.1:8080');
    });

    it("probes Linkerd's proxy on localhost", async () => {
      const probe = http({ httpGet: { port: 4191 } });
      const proxy = {
        name: 'linkerd-proxy',
        listen: ['127.0.0.1:4191'],
        readinessProbe: probe,
        livenessProbe: { ...probe, failureThreshold: 30 },
      };
      const [, pod] = await inBoth((ns) => readyPod(ns, 'linkerd', 'strict-linkerd', proxy));
      const liveness = await taken.waitForReason('linkerd', 'ProbeSucceeded', 'nsprobe.io/live');
      expect([ourGates(pod), liveness.message]).toEqual([
        ['nsprobe.io/ready'],
        expect.stringContaining('127.0.0.1:4191'),
      ]);
    });
  });

  describe.concurrent('with kubectl', () => {
    /** `kubectl diff` reads a pod twice, and takes a status that kubelet wrote in between for a difference. */
    const whileUnchanged = <T>(ns: Namespace, name: string, work: () => Promise<T>) =>
      waitFor(`a moment in which ${name} is not written`, async () => {
        const version = async () => (await ns.pod(name)).metadata!.resourceVersion;
        const [before, result] = [await version(), await work()];
        return before === (await version()) && result;
      });
    const withGate = (text: string) => `${text}  readinessGates: [{conditionType: example.com/own}]\n`;

    it.for([
      ['bare', [], fixture('bare-pod')],
      ['server-side', ['--server-side'], fixture('bare-pod')],
      ['own-gate', [], withGate(fixture('bare-pod'))],
    ] as const)(
      'lets a Pod be applied again and compared, but not given another probe: %s',
      async ([name, flags, text]) => {
        const manifest = text.replace('name: bare', `name: ${name}`);
        const steps = [
          ['apply', manifest],
          ['apply', manifest],
          ['diff', manifest],
          ['apply', manifest.replace('metadata:', 'metadata:\n  labels: {new: label}')],
          ['apply', manifest.replace('/healthz', '/other')],
        ] as const;
        const codes = await inBoth(async (ns) => {
          const each = [];
          for (const [verb, input] of steps) {
            const step = () => kubectl(ns, [verb, ...flags, '-f', '-'], input);
            each.push((await (verb === 'diff' ? whileUnchanged(ns, name, step) : step())).code);
          }
          return each;
        });
        expect(codes).toEqual([
          [0, 0, 0, 0, 1],
          [0, 0, 0, 0, 1],
        ]);
        expect(ourGates(await taken.pod(name))).toEqual(['nsprobe.io/ready']);
      },
    );

    it('lets a Pod go over to server-side apply, if that is forced', async () => {
      const manifest = fixture('bare-pod').replace('name: bare', 'name: switched');
      await kubectl(taken, ['apply', '-f', '-'], manifest);
      const forced = await kubectl(taken, ['apply', '--server-side', '--force-conflicts', '-f', '-'], manifest);
      expect([forced.code, ourGates(await taken.pod('switched'))]).toEqual([0, ['nsprobe.io/ready']]);
    });

    it.for([
      ['debug', taken, {}, ['--profile=general']],
      ['debug-kept', taken, {}, ['--profile=general', '--keep-annotations']],
      ['debug-own-label', kubelets, { [LABEL]: 'enabled' }, ['--profile=general']],
    ] as const)('makes a copy that is Ready and that nothing kills: %s', async ([name, second, labels, flags]) => {
      const app = {
        ...APP,
        livenessProbe: http({ failureThreshold: 1 }),
        startupProbe: http({ failureThreshold: 60 }),
      };
      const copyIn = async (ns: Namespace, pod: string, ownLabels = {}) => {
        const original = await ns.createPod(pod, { app, labels: ownLabels });
        await kubectl(ns, ['debug', pod, `--copy-to=${pod}-copy`, '-c', 'app', ...flags, '--', 'sleep', '600']);
        const copy = await ns.waitForReady(`${pod}-copy`);
        return [
          ourGates(original).length,
          ourGates(copy),
          ourAnnotations(copy),
          copy.spec!.containers[0]!.livenessProbe,
        ];
      };
      expect(await Promise.all([copyIn(kubelets, `${name}-twin`), copyIn(second, name, labels)])).toEqual([
        [0, [], [], undefined],
        [2, [], [], undefined],
      ]);
    });
  });

  it('shows in status what moved, what stayed and why', async () => {
    const { stdout } = await nsprobe('status', '-n', taken.name);
    expect(stdout).toMatch(/^pod\/bare +1 +app\/readiness +moved +to nsprobe.io\/ready$/m);
    expect(stdout).toMatch(/^workflow\/owner +1 +app\/readiness +stayed +Argo Workflows goes by/m);
    expect(stdout).not.toContain('MISSED');
  });

  it('can be upgraded on AKS, whose enforcer edits a webhook that does not opt out', async () => {
    const path = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/nsprobe';
    const enforce = async (heedsOptOut: boolean) => {
      const configuration = await cluster.api.get<V1MutatingWebhookConfiguration>(path);
      if (heedsOptOut && configuration.metadata!.annotations?.['admissions.enforcer/disabled'] === 'true') return;
      for (const { namespaceSelector } of configuration.webhooks!) {
        namespaceSelector!.matchExpressions!.push({ key: 'control-plane', operator: 'NotIn', values: ['true'] });
      }
      await cluster.api.put(`${path}?fieldManager=admissionsenforcer`, configuration);
    };
    await enforce(true);
    await installChart(cluster, values());
    await enforce(false);
    await expect(installChart(cluster, values())).rejects.toThrow('admissionsenforcer');
    const upgrade = ['upgrade', 'nsprobe', 'deploy/chart', '--namespace=nsprobe', '--reset-then-reuse-values'];
    await cluster.node.run([await tool('helm'), ...upgrade, '--force-conflicts']);
  });
});
