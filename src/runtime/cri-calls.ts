// One call to a container runtime, and the reading of its answer.
import { connect } from 'node:net';
import { unescape } from 'node:querystring';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { GrpcStatusError, unaryCall } from '../grpc/call.js';
import { StreamConnection } from '../net/connection.js';
import { printable } from '../util/printable.js';
import { timerMs } from './grace.js';

const CALL_TIMEOUT_SECONDS = 10;
const POD_UID_LABEL = 'io.kubernetes.pod.uid';
const NAMESPACE_LABEL = 'io.kubernetes.pod.namespace';
const CONTAINER_RUNNING = 1;

/** Field numbers of runtime.v1, from the Kubernetes CRI API. */
const REQUEST = { containerId: 1 };
const STATUS_RESPONSE = { status: 1 };
const CONTAINER_STATUS = { metadata: 2, state: 3, image: 8, imageRef: 9, labels: 12, annotations: 13 };
const METADATA = { name: 1 };
const IMAGE_SPEC = { image: 1, userSpecifiedImage: 18 };
const MAP_ENTRY = { key: 1, value: 2 };

/** The runtime refused a call. It is the node's own program, so unlike a pod's its words may be shown. */
export class RuntimeError extends Error {
  readonly status: string;
  /** The container has been removed. cri-dockerd has no status for that, and passes on Docker's words. */
  readonly isGone: boolean;

  constructor(method: string, { message, status, serverText }: GrpcStatusError) {
    super(`${method} failed with ${message}: ${printable(unescape(serverText))}`);
    this.status = status;
    this.isGone = status === 'NOT_FOUND' || this.message.includes('No such container');
  }
}

export interface CallOptions {
  /** How long the runtime has been told to wait. */
  readonly seconds?: number;
  readonly maxReplyBytes?: number;
  readonly signal?: AbortSignal;
}

export type CriCall = (method: string, message: Uint8Array, options?: CallOptions) => Promise<Uint8Array>;

/** As the runtime has it from kubelet, so neither the agent nor a pod's status has a say. */
export interface RunningContainer {
  readonly name: string;
  readonly podUid: string;
  readonly namespace: string;
  /** The names by which the runtime knows its image. Which of them it gives varies. */
  readonly imageNames: readonly string[];
  annotation(key: string): string;
}

/** Each call is on a new connection. */
export function callsTo(socketPath: string): CriCall {
  return async (method, message, { seconds = 0, maxReplyBytes, signal } = {}) => {
    const socket = connect({ path: socketPath.replace(/^unix:\/\//, ''), signal });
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
  };
}

/** Undefined if it does not run. */
export async function runningContainer(call: CriCall, containerId: string): Promise<RunningContainer | undefined> {
  const reply = await call('ContainerStatus', naming(containerId).finish()).catch(unlessGone);
  if (!reply) return undefined;
  const status = within(reply, STATUS_RESPONSE.status);
  if (integer(status, CONTAINER_STATUS.state) !== CONTAINER_RUNNING) return undefined;
  const image = within(status, CONTAINER_STATUS.image);
  return {
    name: text(within(status, CONTAINER_STATUS.metadata), METADATA.name),
    podUid: entry(status, CONTAINER_STATUS.labels, POD_UID_LABEL),
    namespace: entry(status, CONTAINER_STATUS.labels, NAMESPACE_LABEL),
    imageNames: [
      text(image, IMAGE_SPEC.image),
      text(image, IMAGE_SPEC.userSpecifiedImage),
      text(status, CONTAINER_STATUS.imageRef),
    ],
    annotation: (key) => entry(status, CONTAINER_STATUS.annotations, key),
  };
}

export function unlessGone(error: unknown): undefined {
  if (error instanceof RuntimeError && error.isGone) return undefined;
  throw error;
}

/** The start of a message whose first field is an ID. */
export function naming(id: string): BinaryWriter {
  return new BinaryWriter().tag(REQUEST.containerId, WireType.LengthDelimited).string(id);
}

/** The message at a path of fields, which is empty if one of them is absent. */
export function within(message: Uint8Array, ...path: number[]): Uint8Array {
  return path.reduce(
    (outer, field) => fields(outer, field, (reader) => reader.bytes())[0] ?? new Uint8Array(),
    message,
  );
}

export function text(message: Uint8Array, field: number): string {
  return fields(message, field, (reader) => reader.string())[0] ?? '';
}

export function integer(message: Uint8Array, field: number): number {
  return fields(message, field, (reader) => reader.int32())[0] ?? 0;
}

/** The value of one key of a map, or an empty string. */
function entry(message: Uint8Array, field: number, key: string): string {
  const found = fields(message, field, (reader) => reader.bytes()).find((each) => text(each, MAP_ENTRY.key) === key);
  return found ? text(found, MAP_ENTRY.value) : '';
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
