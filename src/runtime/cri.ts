import { connect } from 'node:net';
import { unescape } from 'node:querystring';
import { setTimeout as delay } from 'node:timers/promises';
import type { V1LifecycleHandler } from '@kubernetes/client-node';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { GrpcStatusError, unaryCall } from '../grpc/call.js';
import { StreamConnection } from '../net/connection.js';
import { printable } from '../util/printable.js';
import { MIN_GRACE_SECONDS, OUTLASTED_GRACE, secondsLeft, timerMs } from './grace.js';
import type { Runtime } from './runtime.js';

const CALL_TIMEOUT_SECONDS = 10;
/** The runtime sends a hook's output once the hook has ended, so dropping the rest cuts nothing short. */
const MAX_HOOK_OUTPUT_BYTES = 256 * 1024;
/** Kubelet copies the hook here, so the agent has no say in what is run. */
const PRE_STOP_ANNOTATION = 'io.kubernetes.container.preStopHandler';
const POD_UID_LABEL = 'io.kubernetes.pod.uid';
const CONTAINER_RUNNING = 1;
/** How CRI-O reports a command that it ended at its timeout. No process can exit with it. */
const TIMED_OUT_EXIT_CODE = -1;

/** Field numbers of runtime.v1, from the Kubernetes CRI API. */
const VERSION_RESPONSE = { runtimeName: 2, runtimeVersion: 3 };
const REQUEST = { containerId: 1 };
const STOP_REQUEST = { timeout: 2 };
const EXEC_REQUEST = { command: 2, timeout: 3 };
const EXEC_RESPONSE = { exitCode: 3 };
const STATUS_RESPONSE = { status: 1 };
const CONTAINER_STATUS = { state: 3, labels: 12, annotations: 13 };
const MAP_ENTRY = { key: 1, value: 2 };

/** The runtime refused a call. It is the node's own program, so unlike a pod's its words may be shown. */
class RuntimeError extends Error {
  readonly status: string;
  /** The container has been removed. cri-dockerd has no status for that, and passes on Docker's words. */
  readonly isGone: boolean;

  constructor(method: string, { message, status, serverText }: GrpcStatusError) {
    super(`${method} failed with ${message}: ${printable(unescape(serverText))}`);
    this.status = status;
    this.isGone = status === 'NOT_FOUND' || this.message.includes('No such container');
  }
}

/** The four calls that nsprobe makes to a container runtime, each on a new connection. */
export class Cri implements Runtime {
  readonly #path: string;

  constructor(socket: string) {
    this.#path = socket.replace(/^unix:\/\//, '');
  }

  async version(): Promise<string> {
    const reply = await this.#call('Version', new Uint8Array());
    return `${text(reply, VERSION_RESPONSE.runtimeName)} ${text(reply, VERSION_RESPONSE.runtimeVersion)}`;
  }

  async podOfRunning(containerId: string): Promise<string | undefined> {
    const status = await this.#statusOfRunning(containerId);
    return status && entry(status, CONTAINER_STATUS.labels, POD_UID_LABEL);
  }

  async stop(containerId: string, podUid: string, graceSeconds: number): Promise<string | undefined> {
    const status = await this.#statusOfRunning(containerId);
    if (!status) return undefined;
    if (entry(status, CONTAINER_STATUS.labels, POD_UID_LABEL) !== podUid) {
      throw new Error(`container ${containerId} belongs to another pod, and was left alone`);
    }
    const began = performance.now();
    const hook = entry(status, CONTAINER_STATUS.annotations, PRE_STOP_ANNOTATION);
    const hookFailure = hook && graceSeconds > 0 ? await this.#runHook(containerId, hook, graceSeconds) : undefined;

    const seconds = Math.max(secondsLeft(graceSeconds, performance.now() - began), MIN_GRACE_SECONDS);
    const request = naming(containerId).tag(STOP_REQUEST.timeout, WireType.Varint).int64(seconds);
    await this.#call('StopContainer', request.finish(), seconds).catch(unlessGone);
    return hookFailure;
  }

  async #statusOfRunning(containerId: string): Promise<Uint8Array | undefined> {
    const reply = await this.#call('ContainerStatus', naming(containerId).finish()).catch(unlessGone);
    if (!reply) return undefined;
    const [status = new Uint8Array()] = fields(reply, STATUS_RESPONSE.status, (reader) => reader.bytes());
    const [state] = fields(status, CONTAINER_STATUS.state, (reader) => reader.int32());
    return state === CONTAINER_RUNNING ? status : undefined;
  }

  /** Gives the cause if it fails, in words that quote neither the command nor its output. Never rejects. */
  async #runHook(containerId: string, json: string, graceSeconds: number): Promise<string | undefined> {
    try {
      const { exec, sleep } = JSON.parse(json) as V1LifecycleHandler;
      if (sleep) await delay(timerMs(Math.min(sleep.seconds, graceSeconds)));
      if (!exec) return undefined;
      const request = naming(containerId);
      for (const word of exec.command ?? []) request.tag(EXEC_REQUEST.command, WireType.LengthDelimited).string(word);
      request.tag(EXEC_REQUEST.timeout, WireType.Varint).int64(graceSeconds);
      const reply = await this.#call('ExecSync', request.finish(), graceSeconds, MAX_HOOK_OUTPUT_BYTES);
      const [exitCode = 0] = fields(reply, EXEC_RESPONSE.exitCode, (reader) => reader.int32());
      if (exitCode === TIMED_OUT_EXIT_CODE) return OUTLASTED_GRACE;
      return exitCode === 0 ? undefined : `it exited with status ${exitCode}`;
    } catch (error) {
      if (!(error instanceof RuntimeError)) return 'its outcome could not be read';
      return error.status === 'DEADLINE_EXCEEDED' ? OUTLASTED_GRACE : 'the runtime could not run its command';
    }
  }

  /** `seconds` is how long the runtime has been told to wait. */
  async #call(method: string, message: Uint8Array, seconds = 0, maxReplyBytes?: number): Promise<Uint8Array> {
    const socket = connect(this.#path);
    const connection = new StreamConnection(socket);
    socket.on('error', (error) => connection.interrupt(error));
    const giveUp = (): void => void socket.destroy(new Error(`no answer to ${method}`));
    const timer = setTimeout(giveUp, timerMs(seconds + CALL_TIMEOUT_SECONDS));
    try {
      return await unaryCall(connection, { method: `/runtime.v1.RuntimeService/${method}`, message, maxReplyBytes });
    } catch (error) {
      throw error instanceof GrpcStatusError ? new RuntimeError(method, error) : error;
    } finally {
      clearTimeout(timer);
      socket.destroy();
    }
  }
}

function unlessGone(error: unknown): undefined {
  if (error instanceof RuntimeError && error.isGone) return undefined;
  throw error;
}

function naming(containerId: string): BinaryWriter {
  return new BinaryWriter().tag(REQUEST.containerId, WireType.LengthDelimited).string(containerId);
}

function fields<T>(message: Uint8Array, wanted: number, read: (reader: BinaryReader) => T): T[] {
  const reader = new BinaryReader(message);
  const values: T[] = [];
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    if (number === wanted) values.push(read(reader));
    else reader.skip(wireType);
  }
  return values;
}

/** The value of one key of a map, or an empty string. */
function entry(message: Uint8Array, field: number, key: string): string {
  const found = fields(message, field, (reader) => reader.bytes()).find((each) => text(each, MAP_ENTRY.key) === key);
  return found ? text(found, MAP_ENTRY.value) : '';
}

function text(message: Uint8Array, field: number): string {
  return fields(message, field, (reader) => reader.string())[0] ?? '';
}
