import { OverBudget } from '../net/failure.js';
import { checkHeadersFromFiles, NO_SECRETS } from '../probes/secrets.js';
import type { AttemptContext } from '../probes/types.js';
import { Semaphore } from '../util/semaphore.js';
import type { ProbeMemory, Version } from './probe-memory.js';
import { proberFor } from './prober-for.js';
import { preparedBytes } from './shares/sizes.js';
import type { ProbeTarget } from './state/types.js';
import type { RunProbe } from './verdict.js';

const NO_FILES = { secrets: NO_SECRETS, digest: '' };

export type Alone = <T>(work: () => Promise<T>) => Promise<T>;

/** Prepares one pod's probers: once where there is room to keep them, and else for each attempt. */
export class Preparer {
  readonly #alone: Alone;
  /** So that pods take turns, however many probes each has waiting. */
  readonly #oneAtATime = new Semaphore(1);

  constructor(alone: Alone) {
    this.#alone = alone;
  }

  /** Throws an OverBudget if the attempt must first wait for memory. */
  proberFor(
    target: ProbeTarget,
    memory: ProbeMemory | undefined,
    context: AttemptContext,
    { secrets, digest }: Pick<Version, 'secrets' | 'digest'> = NO_FILES,
  ): Promise<RunProbe> {
    const slots = memory?.probers;
    const isWanted = (index: number): boolean =>
      slots?.[index]?.value?.target === target && slots[index].value.digest === digest;
    if (!isWanted(0)) slots?.reverse();
    if (isWanted(0) && slots?.[0].value) return slots[0].value.run;

    checkHeadersFromFiles(target.probe.handler, secrets);
    const [slot, other] = slots ?? [];
    if (other?.value?.target !== target) other?.clear();
    const bytes = preparedBytes(target.probe, secrets);
    let begin: (prepared: Promise<RunProbe>) => void = () => undefined;
    const run = new Promise<RunProbe>((resolve) => (begin = resolve));
    if (!slot?.keep({ target, digest, run }, bytes) && !context.meter.reserve(bytes)) throw new OverBudget();
    begin(this.#prepare(() => proberFor(target.probe, target.podIPs, secrets), context));
    run.catch(() => slot?.value?.run === run && slot.clear());
    return run;
  }

  #prepare(prepare: () => Promise<RunProbe>, { clock, meter }: AttemptContext): Promise<RunProbe> {
    const metered = (): Promise<RunProbe> => {
      const cpuBefore = clock.cpuMs();
      return prepare().finally(() => meter.addCpu(clock.cpuMs() - cpuBefore));
    };
    return this.#oneAtATime.run(() => this.#alone(metered));
  }
}
