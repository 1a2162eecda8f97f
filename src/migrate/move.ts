// Which of a pod's probes can move from kubelet to nsprobe, and as what. `convert` and the webhook both go by this.
import type { V1Container, V1Pod, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { LIMITS } from '../spec/limits.js';
import { planPod } from '../spec/plan.js';
import { AnnotationReader } from '../spec/reader.js';
import type { OwnProbe, PlanOptions, Probe } from '../spec/types.js';
import { annotationFor, PROBE_TYPES, render } from './annotation.js';
import { probeNamer } from './names.js';
import { SecretMounts } from './secret-mounts.js';
import { throwUnconvertible, Unconvertible } from './unconvertible.js';

/** A pod's author chooses how many containers it has, and each try plans the pod again. */
const MAX_TRIES = 3 * LIMITS.probesPerPod;
/** The API server refuses a pod whose annotations, keys included, come to more. */
const MAX_ANNOTATION_BYTES = 256 * 1024;

/** Begins the remark on a case in which a probe fails an app that its command passed. */
export const STRICTER = 'stricter: ';

export interface MoveOptions {
  /** Gives the reason why a probe is not to be tried, if there is one. */
  readonly skip: (type: Probe['type'], isExec: boolean) => string | undefined;
  readonly host?: 'localhost' | undefined;
  /** Nobody reviews the result, so a probe that stops containers must not become stricter. */
  readonly isUnattended?: boolean;
  readonly plan: PlanOptions;
}

export type Move =
  | { readonly outcome: 'converted'; readonly key: string; readonly remarks: string[] }
  /** `left` cannot move, and `skipped` was not asked for. The remark says why. */
  | { readonly outcome: 'left' | 'skipped'; readonly remarks: string[] };

/** Moves one pod's probes, container by container, and collects what must be added to the pod in their place. */
export class ProbeMover {
  readonly annotations: Record<string, string> = {};
  readonly gates: string[] = [];
  readonly volumes: V1Volume[] = [];
  /** By the container's name. */
  readonly mounts = new Map<string, V1VolumeMount[]>();
  readonly #options: MoveOptions;
  readonly #reader: AnnotationReader;
  readonly #nameOf: ReturnType<typeof probeNamer>;
  #pod: V1Pod;
  #plan: readonly OwnProbe[];
  #tries = 0;

  constructor(pod: V1Pod, options: MoveOptions, reader = new AnnotationReader(pod.spec)) {
    this.#pod = pod;
    this.#options = options;
    this.#reader = reader;
    this.#nameOf = probeNamer(pod.spec);
    this.#plan = planPod(pod, options.plan, reader);
  }

  /** The pod's nsprobe probes, with those moved so far. */
  get plan(): readonly OwnProbe[] {
    return this.#plan;
  }

  /** `obstacleTo` gives a reason of the caller's own why a probe cannot move. */
  move(container: V1Container, obstacleTo?: (type: Probe['type']) => string | undefined): Map<Probe['type'], Move> {
    const moves = new Map<Probe['type'], Move>();
    for (const type of PROBE_TYPES) {
      const probe = container[`${type}Probe`] as V1Container['readinessProbe'] | null;
      if (probe === undefined || probe === null) continue;
      const skipped = this.#options.skip(type, Boolean(probe.exec));
      const obstacle = obstacleTo?.(type) ?? (type === 'startup' ? obstacleToStartup(container, moves) : undefined);
      if (skipped) moves.set(type, { outcome: 'skipped', remarks: [skipped] });
      else if (obstacle) moves.set(type, { outcome: 'left', remarks: [obstacle] });
      else moves.set(type, this.#try(container, type));
    }
    return moves;
  }

  #try(container: V1Container, type: Probe['type']): Move {
    try {
      if (++this.#tries > MAX_TRIES) throwUnconvertible('the pod has too many probes');
      const added = this.mounts.get(container.name) ?? [];
      const mounts = new SecretMounts({ ...container, volumeMounts: [...(container.volumeMounts ?? []), ...added] }, [
        ...(this.#pod.spec?.volumes ?? []),
        ...this.volumes,
      ]);
      const { fields, caveats, stricter } = annotationFor(container, type, this.#options.host, mounts);
      if (stricter.length > 0 && type !== 'readiness' && this.#options.isUnattended) {
        throwUnconvertible(`it could stop a container that the command would not: ${stricter.join('; ')}`);
      }
      const key = this.#freeKey(type, container.name);
      this.#add(key, render(fields), type !== 'liveness');
      this.volumes.push(...mounts.newVolumes);
      this.mounts.set(container.name, [...added, ...mounts.newMounts]);
      return { outcome: 'converted', key, remarks: [...stricter.map((text) => STRICTER + text), ...caveats] };
    } catch (error) {
      if (error instanceof Unconvertible) return { outcome: 'left', remarks: [error.message] };
      throw error;
    }
  }

  /** A number is added if the name is taken. A gate that has no annotation waits for a readiness probe. */
  #freeKey(type: Probe['type'], container: string): string {
    const base = this.#nameOf(type, container);
    for (let count = 1; ; count++) {
      const key = count === 1 ? base : `${base}-${count}`;
      const isTaken =
        this.#pod.metadata?.annotations?.[key] !== undefined || (type === 'liveness' && this.#isGate(key));
      if (!isTaken) return key;
      if (count === LIMITS.gatesPerPod) throwUnconvertible('the pod has too many probes');
    }
  }

  #isGate(key: string): boolean {
    return this.#pod.spec?.readinessGates?.some(({ conditionType }) => conditionType === key) ?? false;
  }

  /** Asks the agent's own rules whether the new probe would run, and would push no other past a limit. */
  #add(key: string, text: string, isGated: boolean): void {
    const { metadata, spec } = this.#pod;
    const newGates = isGated && !this.#isGate(key) ? [key] : [];
    const readinessGates = [...(spec?.readinessGates ?? []), ...newGates.map((conditionType) => ({ conditionType }))];
    const pod = {
      metadata: { ...metadata, annotations: { ...metadata?.annotations, [key]: text } },
      spec: spec && { ...spec, readinessGates },
    };
    const bytes = Buffer.byteLength(Object.entries(pod.metadata.annotations).flat().join(''));
    if (bytes > MAX_ANNOTATION_BYTES) throwUnconvertible("the pod's annotations have no room for it");
    const plan = planPod(pod, this.#options.plan, this.#reader);
    const entryOf = (wanted: string): OwnProbe | undefined => plan.find((entry) => entry.key === wanted);
    const added = entryOf(key);
    if (added?.kind !== 'runnable' || added.problem) throwUnconvertible(whyNotRun(added));
    for (const before of this.#plan) {
      const after = entryOf(before.key);
      if (before.kind === 'runnable' && after?.kind !== 'runnable') throwUnconvertible(whyNotRun(after));
    }
    const hook = added.httpHook;
    if (hook && 'problem' in hook)
      throwUnconvertible(`nsprobe could not call the container's preStop hook: ${hook.problem.message}`);

    this.#pod = pod;
    this.#plan = plan;
    this.annotations[key] = text;
    this.gates.push(...newGates);
  }
}

function whyNotRun(entry: OwnProbe | undefined): string {
  return entry?.problem?.message ?? 'the pod has too many probes';
}

function obstacleToStartup(container: V1Container, others: ReadonlyMap<string, Move>): string | undefined {
  if (container.restartPolicy === 'Always') return "a native sidecar's startup probe holds back the next container";
  const [staying] = [...others].find(([, { outcome }]) => outcome !== 'converted') ?? [];
  return staying && `kubelet keeps the container's ${staying} probe, which must go on waiting for this one`;
}
