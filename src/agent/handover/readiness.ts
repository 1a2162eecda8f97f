import type { PodName } from '../../conditions/types.js';
import type { RequestClient } from '../../kube/api.js';
import { tryWriting } from '../../kube/conditions.js';
import { type Logger, throttled } from '../../telemetry/log.js';
import type { Clock } from '../../util/clock.js';
import { printable } from '../../util/printable.js';
import type { NodeParts } from '../node-parts.js';
import { Check } from './check.js';
import { EntryTrial } from './entry-trial.js';

const WRITE_TIMEOUT_MS = 10_000;
/** Kubelet puts it in an Event. */
const MAX_PROBLEM_LENGTH = 300;

export interface ReadinessParts {
  readonly client: RequestClient;
  readonly node: Pick<NodeParts, 'pingLauncher' | 'tryEntering'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly nodeName: string;
  readonly ownPod: PodName | undefined;
}

interface MayFail {
  readonly problem: string | undefined;
}

/**
 * Whether the agent can do its work. A rollout goes on by this, and the controller stands in by it. So no tenant may
 * have a say in it: a write that fails is only a reason to try one on the agent's own pod.
 */
export class Readiness {
  readonly trial: EntryTrial;
  readonly #watch: MayFail;
  readonly #standby: MayFail;
  readonly #launcher: Check;
  readonly #writing: Check;
  readonly #entering: Check;

  constructor(parts: ReadinessParts, watch: MayFail, standby: MayFail) {
    const { node, clock, log, signal } = parts;
    const logError = throttled(log);
    const check = (cause: string, attempt: () => Promise<void>, repeats = false): Check =>
      new Check({ clock, signal, attempt, repeats, onFailure: (error) => logError(cause, error) });
    this.trial = new EntryTrial(node);
    this.#watch = watch;
    this.#standby = standby;
    this.#launcher = check('launcher', () => node.pingLauncher(), true);
    this.#writing = check('write', () => tryOwnPod(parts));
    this.#entering = check('namespace', () => this.trial.attempt());
  }

  /** The first thing that it cannot do, as one line. */
  get problem(): string | undefined {
    const needs = [
      ['it cannot watch pods', this.#watch],
      ['it has no launcher', this.#launcher],
      ['it cannot write conditions', this.#writing],
      ['it cannot enter a pod', this.#entering],
      ['it cannot take over', this.#standby],
    ] as const;
    for (const [what, { problem }] of needs) {
      if (problem !== undefined) return printable(`${what}: ${problem}`, MAX_PROBLEM_LENGTH);
    }
    return undefined;
  }

  start(): void {
    for (const check of [this.#launcher, this.#writing, this.#entering]) check.doubt();
  }

  doubtWriting(): void {
    this.#writing.doubt();
  }
}

async function tryOwnPod({ client, nodeName, ownPod }: ReadinessParts): Promise<void> {
  if (!ownPod) return;
  const { spec } = await tryWriting(client, ownPod, { timeoutMs: WRITE_TIMEOUT_MS });
  // With another node's name it would find no pod and no earlier agent here, and so pass every other check.
  if (spec?.nodeName !== nodeName) {
    throw new Error(`its pod is on node ${spec?.nodeName ?? ''}, not ${nodeName}: correct --node-name or NODE_NAME`);
  }
}
