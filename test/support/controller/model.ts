// A random cluster, as objects of the API, for the controller's property tests.
import type { V1Node, V1Pod, V1PodCondition } from '@kubernetes/client-node';
import fc from 'fast-check';
import { timestamp } from '../../../src/conditions/types.js';
import { changeFor } from '../../../src/controller/changes.js';
import { ClusterState } from '../../../src/controller/cluster-state.js';
import { decide, type Policy, type Write } from '../../../src/controller/rules.js';
import { T0 } from '../fake-clock.js';

const mostly = <T>(usual: T, ...others: T[]) => fc.constantFrom(...Array<T>(2 * others.length).fill(usual), ...others);

const probe = fc.record({
  isGate: mostly(true, false),
  isStartup: mostly(false, true),
  stored: mostly<string | undefined>(
    'True ProbeSucceeded',
    undefined,
    'True Unverified',
    'True Released',
    'False ProbeFailed',
  ),
});
const pod = fc.record({
  node: fc.nat(),
  owner: mostly<string | undefined>('ReplicaSet a', 'StatefulSet b', 'DaemonSet c', undefined),
  hasRestarted: fc.integer({ min: 0, max: 9 }).map((n) => n === 0),
  probes: fc.array(probe, { maxLength: 2 }),
});
export const clusters = fc.record({
  nodeCount: fc.constantFrom(1, 2, 3, 19, 24),
  /** The first few nodes have no Ready agent. */
  lacking: fc.constantFrom(0, 1, 1, 2, 3),
  firstIsDown: mostly(false, true),
  pods: fc.array(pod, { minLength: 1, maxLength: 70, size: 'max' }),
});
export type Description = typeof clusters extends fc.Arbitrary<infer T> ? T : never;

export const ours = ({ status }: V1Pod) => status!.conditions!.filter(({ type }) => type !== 'Ready');
export const gatesOf = (pod: V1Pod) =>
  pod.spec!.readinessGates!.map(({ conditionType }) => ours(pod).find(({ type }) => type === conditionType));

/** The API server, and kubelet's part in making `Ready` follow the gates. */
export class Model {
  readonly nodes: V1Node[];
  readonly pods: V1Pod[];
  readonly agents: V1Pod[];
  readonly #lacking: Set<string>;

  constructor({ nodeCount, lacking, firstIsDown, pods }: Description) {
    const names = Array.from({ length: nodeCount }, (_, index) => `node-${index}`);
    this.#lacking = new Set(names.slice(0, Math.max(lacking, Number(firstIsDown))));
    this.nodes = names.map((name, index) => ({
      metadata: { name, uid: name },
      status: { conditions: [{ type: 'Ready', status: index === 0 && firstIsDown ? 'Unknown' : 'True' }] },
    }));
    this.agents = names.map((nodeName, index) => ({
      metadata: { namespace: 'nsprobe', uid: `agent-${index}`, labels: { 'app.kubernetes.io/name': 'nsprobe' } },
      spec: { nodeName, containers: [] },
      status: { conditions: [{ type: 'Ready', status: index < lacking ? 'False' : 'True' }] },
    }));
    this.pods = pods.map((each, index) => podOf(each, `pod-${index}`, names[each.node % nodeCount]!));
    for (const each of this.pods) followGates(each);
  }

  lacksAgent({ spec }: V1Pod): boolean {
    return this.#lacking.has(spec!.nodeName!);
  }

  /** Returns the pod as it was, or undefined if the write was decided on an older version. */
  apply({ pod: facts, steps }: Write): V1Pod | undefined {
    const pod = this.podOf(facts.uid);
    if (pod.metadata!.resourceVersion !== facts.resourceVersion) return undefined;
    const before = structuredClone(pod);
    for (const step of steps) {
      const { condition } = changeFor(step, facts.node!, timestamp(T0));
      const stored = ours(pod).find(({ type }) => type === condition.type);
      if (stored) Object.assign(stored, condition);
      else pod.status!.conditions!.push(condition as V1PodCondition);
    }
    pod.metadata!.resourceVersion += '+';
    followGates(pod);
    return before;
  }

  podOf(uid: string): V1Pod {
    return this.pods.find(({ metadata }) => metadata!.uid === uid)!;
  }
}

/** A controller's view of the model, which is as old as its last look. */
export class Observer {
  readonly #state = new ClusterState('nsprobe');

  constructor(
    readonly model: Model,
    readonly policy: Policy,
  ) {}

  look(now: number): this {
    for (const node of this.model.nodes) this.#state.updateNode(node, now);
    for (const each of [...this.model.agents, ...this.model.pods]) this.#state.updatePod(each, now);
    return this;
  }

  decide(now: number): readonly Write[] {
    return decide(this.#state, this.policy, now).writes;
  }
}

function podOf({ owner, hasRestarted, probes }: Description['pods'][number], uid: string, nodeName: string): V1Pod {
  const [kind = '', ownerUid = ''] = owner?.split(' ') ?? [];
  const named = probes.map((each, index) => ({ ...each, type: `nsprobe.io/p${index}` }));
  const textOf = (isStartup: boolean) => `{tcpSocket: {port: 1}${isStartup ? ', type: startup, container: app' : ''}}`;
  const startedAt = timestamp(T0 + (hasRestarted ? 1000 : -1000)) as never;
  return {
    metadata: {
      namespace: 'shop',
      name: uid,
      uid,
      resourceVersion: '1',
      annotations: Object.fromEntries(named.map(({ type, isStartup }) => [type, textOf(isStartup)])),
      ownerReferences: owner ? [{ apiVersion: '', name: '', kind, uid: ownerUid, controller: true }] : [],
    },
    spec: {
      nodeName,
      containers: [{ name: 'app' }],
      readinessGates: named.filter(({ isGate }) => isGate).map(({ type }) => ({ conditionType: type })),
    },
    status: {
      containerStatuses: [{ name: 'app', containerID: 'c://1', state: { running: { startedAt } } } as never],
      conditions: named.flatMap(({ type, stored }) => {
        const [status, reason] = stored?.split(' ') ?? [];
        return status ? [{ type, status, reason, message: 'as it was', lastProbeTime: timestamp(T0) as never }] : [];
      }),
    },
  };
}

function followGates(pod: V1Pod): void {
  const isReady = gatesOf(pod).every((gate) => gate?.status === 'True');
  pod.status!.conditions = [...ours(pod), { type: 'Ready', status: isReady ? 'True' : 'False' }];
}
