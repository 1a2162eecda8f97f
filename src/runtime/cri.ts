import { connect } from 'node:net';
import { unescape } from 'node:querystring';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { printable } from '../printable.js';
import { StreamConnection } from '../probes/connection.js';
import { GrpcStatusError, unaryCall } from '../probes/grpc/call.js';
import type { Runtime } from './runtime.js';

const CALL_TIMEOUT_MS = 10_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const POD_UID_LABEL = 'io.kubernetes.pod.uid';
const CONTAINER_RUNNING = 1;

/** Field numbers of runtime.v1, from the Kubernetes CRI API. */
const VERSION_RESPONSE = { runtimeName: 2, runtimeVersion: 3 };
const REQUEST = { containerId: 1, timeout: 2 };
const STATUS_RESPONSE = { status: 1 };
const CONTAINER_STATUS = { state: 3, labels: 12 };
const MAP_ENTRY = { key: 1, value: 2 };

/** The runtime refused a call. It is the node's own program, so unlike a pod's its words may be shown. */
class RuntimeError extends Error {
  readonly status: string;

  constructor(method: string, { message, status, serverText }: GrpcStatusError) {
    super(`${method} failed with ${message}: ${printable(unescape(serverText))}`);
    this.status = status;
  }
}

/** The three calls that nsprobe makes to a container runtime, each on a new connection. */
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
    let reply: Uint8Array;
    try {
      reply = await this.#call('ContainerStatus', naming(containerId).finish());
    } catch (error) {
      if (error instanceof RuntimeError && error.status === 'NOT_FOUND') return undefined;
      throw error;
    }
    const [status = new Uint8Array()] = fields(reply, STATUS_RESPONSE.status, (reader) => reader.bytes());
    const [state] = fields(status, CONTAINER_STATUS.state, (reader) => reader.int32());
    if (state !== CONTAINER_RUNNING) return undefined;
    const labels = fields(status, CONTAINER_STATUS.labels, (reader) => reader.bytes());
    const uid = labels.find((entry) => text(entry, MAP_ENTRY.key) === POD_UID_LABEL);
    return uid ? text(uid, MAP_ENTRY.value) : '';
  }

  async stop(containerId: string, podUid: string, graceSeconds: number): Promise<void> {
    const owner = await this.podOfRunning(containerId);
    if (owner === undefined) return;
    if (owner !== podUid) throw new Error(`container ${containerId} belongs to another pod, and was left alone`);
    const request = naming(containerId).tag(REQUEST.timeout, WireType.Varint).int64(graceSeconds);
    await this.#call('StopContainer', request.finish(), Math.min(graceSeconds * 1000 + CALL_TIMEOUT_MS, MAX_TIMER_MS));
  }

  async #call(method: string, message: Uint8Array, timeoutMs = CALL_TIMEOUT_MS): Promise<Uint8Array> {
    const socket = connect(this.#path);
    const connection = new StreamConnection(socket);
    socket.on('error', (error) => connection.interrupt(error));
    const timer = setTimeout(() => socket.destroy(new Error(`no answer to ${method}`)), timeoutMs);
    try {
      return await unaryCall(connection, { method: `/runtime.v1.RuntimeService/${method}`, message });
    } catch (error) {
      throw error instanceof GrpcStatusError ? new RuntimeError(method, error) : error;
    } finally {
      clearTimeout(timer);
      socket.destroy();
    }
  }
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

function text(message: Uint8Array, field: number): string {
  return fields(message, field, (reader) => reader.string())[0] ?? '';
}
