import type { V1LifecycleHandler } from '@kubernetes/client-node';
import { WireType } from '@bufbuild/protobuf/wire';
import { type Clock, sleep, systemClock } from '../util/clock.js';
import { messageOf } from '../util/errors.js';
import { Semaphore } from '../util/semaphore.js';
import {
  callsTo,
  type CriCall,
  integer,
  naming,
  type RunningContainer,
  runningContainer,
  RuntimeError,
  text,
  unlessGone,
} from './cri-calls.js';
import { MIN_GRACE_SECONDS, OUTLASTED_GRACE, secondsLeft, timerMs } from './grace.js';
import { NotBegunError, type Runtime } from './runtime.js';

/** The runtime sends a hook's output once the hook has ended, so dropping the rest cuts nothing short. */
const MAX_HOOK_OUTPUT_BYTES = 256 * 1024;
/** A command is in memory several times over for as long as it runs, and hundreds may run at once. */
const MAX_HOOK_BYTES = 32 * 1024;
/** The runtime should end a hook itself. containerd waits on, if the hook leaves a child that holds its output. */
const HOOK_OVERRUN_SECONDS = 1;
/** A status holds parts of the pod's spec, so it may be megabytes long. */
const MAX_STATUS_CALLS = 8;
/** How often it looks whether a container has ended during its hook. */
const WATCH_INTERVAL_MS = 5000;
/** Kubelet copies the hook here, so the agent has no say in what is run. */
const PRE_STOP_ANNOTATION = 'io.kubernetes.container.preStopHandler';
const GRACE_ANNOTATION = 'io.kubernetes.pod.terminationGracePeriod';
/** How CRI-O reports a command that it ended at its timeout. No process can exit with it. */
const TIMED_OUT_EXIT_CODE = -1;

/** Field numbers of runtime.v1, from the Kubernetes CRI API. */
const VERSION_RESPONSE = { runtimeName: 2, runtimeVersion: 3 };
const STOP_REQUEST = { timeout: 2 };
const EXEC_REQUEST = { command: 2, timeout: 3 };
const EXEC_RESPONSE = { exitCode: 3 };

/** A hook to run, or else why it cannot be. */
type Hook = V1LifecycleHandler | string;

export interface CriOptions {
  readonly clock?: Clock;
  /** Whether it may stop a container in a namespace. By default it may in all. */
  readonly mayStopIn?: (namespace: string) => boolean;
}

/** The four calls with which the stopper stops a container. */
export class Cri implements Runtime {
  readonly #call: CriCall;
  readonly #clock: Clock;
  readonly #statusCalls = new Semaphore(MAX_STATUS_CALLS);
  readonly #mayStopIn: (namespace: string) => boolean;
  /** The outcome of each hook that has begun, until its container has stopped. */
  readonly #hooks = new Map<string, Promise<string | undefined>>();

  constructor(socket: string, { clock = systemClock, mayStopIn = () => true }: CriOptions = {}) {
    this.#clock = clock;
    this.#mayStopIn = mayStopIn;
    this.#call = callsTo(socket);
  }

  async version(): Promise<string> {
    const reply = await this.#call('Version', new Uint8Array());
    return `${text(reply, VERSION_RESPONSE.runtimeName)} ${text(reply, VERSION_RESPONSE.runtimeVersion)}`;
  }

  async podOfRunning(containerId: string): Promise<string | undefined> {
    return (await this.#running(containerId))?.podUid;
  }

  async stop(containerId: string, podUid: string, graceSeconds: number): Promise<string | undefined> {
    const hook = await this.#hookToRun(containerId, podUid, graceSeconds).catch((error: unknown) => {
      throw new NotBegunError(messageOf(error));
    });
    if (hook === undefined) return undefined;
    const began = this.#clock.now();
    const hookFailure = await this.#runHookOnce(containerId, hook, Math.max(graceSeconds, MIN_GRACE_SECONDS));

    const seconds = Math.max(secondsLeft(graceSeconds, this.#clock.now() - began), MIN_GRACE_SECONDS);
    const request = naming(containerId).tag(STOP_REQUEST.timeout, WireType.Varint).int64(seconds);
    await this.#call('StopContainer', request.finish(), { seconds }).catch(unlessGone);
    this.#hooks.delete(containerId);
    return hookFailure;
  }

  #running(containerId: string): Promise<RunningContainer | undefined> {
    return this.#statusCalls.run(() => runningContainer(this.#call, containerId));
  }

  /** Undefined if the container does not run. Rejects if it may not be stopped. */
  async #hookToRun(containerId: string, podUid: string, graceSeconds: number): Promise<Hook | undefined> {
    const container = await this.#running(containerId);
    if (!container) return undefined;
    if (container.podUid !== podUid) {
      throw new Error(`container ${containerId} belongs to another pod, and was left alone`);
    }
    if (!this.#mayStopIn(container.namespace)) {
      throw new Error(
        `container ${containerId} is outside the stopper's --namespaces, and was left alone: ` +
          "set the chart's namespaces, which reaches both the agent and the stopper",
      );
    }
    // Kubelet runs no hook with no grace. A probe may have a grace period of its own, as one of kubelet's may.
    const hasNoGrace = container.annotation(GRACE_ANNOTATION) === '0' && graceSeconds === 0;
    return hasNoGrace ? {} : hookIn(container.annotation(PRE_STOP_ANNOTATION));
  }

  /** A further stop waits for the first one's hook, so it neither repeats that nor cuts it short. */
  #runHookOnce(containerId: string, hook: Hook, graceSeconds: number): Promise<string | undefined> {
    const outcome = this.#hooks.get(containerId) ?? this.#runHookWhileRunning(containerId, hook, graceSeconds);
    this.#hooks.set(containerId, outcome);
    return outcome;
  }

  async #runHookWhileRunning(containerId: string, hook: Hook, graceSeconds: number): Promise<string | undefined> {
    if (typeof hook === 'string') return hook;
    const over = new AbortController();
    try {
      return await Promise.race([
        this.#runHook(containerId, hook, graceSeconds, over.signal),
        sleep(this.#clock, timerMs(graceSeconds + HOOK_OVERRUN_SECONDS), over.signal).then(() => OUTLASTED_GRACE),
        this.#waitForExit(containerId, over.signal),
      ]);
    } finally {
      over.abort();
    }
  }

  /** Also resolves once `signal` aborts. A runtime that does not answer may be restarting, so it is asked again. */
  async #waitForExit(containerId: string, signal: AbortSignal): Promise<undefined> {
    const mayBeRunning = (): Promise<boolean> => this.#running(containerId).then(Boolean, () => true);
    do await sleep(this.#clock, WATCH_INTERVAL_MS, signal);
    while (!signal.aborted && (await mayBeRunning()));
    return undefined;
  }

  /** Gives the cause if it fails, in words that quote neither the command nor its output. Never rejects. */
  async #runHook(
    containerId: string,
    { exec, sleep: pause }: V1LifecycleHandler,
    graceSeconds: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    try {
      if (pause) await sleep(this.#clock, timerMs(Math.min(pause.seconds, graceSeconds)), signal);
      if (!exec) return undefined;
      const request = naming(containerId);
      for (const word of exec.command ?? []) request.tag(EXEC_REQUEST.command, WireType.LengthDelimited).string(word);
      request.tag(EXEC_REQUEST.timeout, WireType.Varint).int64(graceSeconds);
      const options = { seconds: graceSeconds, maxReplyBytes: MAX_HOOK_OUTPUT_BYTES, signal };
      const reply = await this.#call('ExecSync', request.finish(), options);
      const exitCode = integer(reply, EXEC_RESPONSE.exitCode);
      if (exitCode === TIMED_OUT_EXIT_CODE) return OUTLASTED_GRACE;
      return exitCode === 0 ? undefined : `it exited with status ${exitCode}`;
    } catch (error) {
      if (!(error instanceof RuntimeError)) return 'its outcome could not be read';
      return error.status === 'DEADLINE_EXCEEDED' ? OUTLASTED_GRACE : 'the runtime could not run its command';
    }
  }
}

/** The limit is on the command as its author wrote it: kubelet's JSON has six bytes for each `>` and `&`. */
function hookIn(json: string): Hook {
  try {
    const { exec, sleep: pause } = JSON.parse(json || '{}') as V1LifecycleHandler;
    const isTooLong = Buffer.byteLength(exec?.command?.join(' ') ?? '') > MAX_HOOK_BYTES;
    return isTooLong ? `it is over ${MAX_HOOK_BYTES} bytes long, and was not run` : { exec, sleep: pause };
  } catch {
    return 'it could not be read, and was not run';
  }
}
