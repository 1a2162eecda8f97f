import { throughTunnel } from '../launcher/helper-channel.js';
import type { LauncherAddress } from '../launcher/orders.js';
import { fileProblem, FileTimeout, READ_TIMEOUT_MS } from '../launcher/pod-files.js';
import { Misconfigured } from '../net/failure.js';
import type { PodStream, PodTransport, StreamListener, StreamRequest } from '../net/pod-transport.js';
import type { ContainerRef } from '../proc/cgroup.js';
import { listenersIn, type Survey } from '../proc/net.js';
import { AgentError } from '../util/agent-error.js';
import { fullPath } from '../util/secrets-folder.js';
import { Semaphore } from '../util/semaphore.js';
import { READABLE } from './frames.js';
import { FileError } from './helper-errors.js';
import { Helper, type HelperListener } from './helper.js';
import { asRelayError } from './relay-errors.js';
import { WITHOUT_PROC } from './second-look.js';

/** After a restart, all of a node's relays wait for the same two openers. */
const START_TIMEOUT_MS = 60_000;
const BEAT_MS = 10_000;
const MAX_FILE_BYTES = 64 * 1024;
/** A file comes in a few large pieces, and a table a page at a time. Each small one would earn the relay more credit. */
const MAX_CHUNKS = 64;
const READS_AT_ONCE = 4;
const UNREADABLE = "may not be read by the sidecar's user: give the pod an fsGroup, or the volume a mode such as 0444";

/** A helper inside a sandbox. The pod's author controls all that it says, so none of that is used on the node. */
export class Relay implements PodTransport {
  readonly #helper: Helper;
  readonly #reads = new Semaphore(READS_AT_ONCE);

  private constructor(helper: Helper) {
    this.#helper = helper;
    const beats = setInterval(() => (helper.alive ? helper.beat() : clearInterval(beats)), BEAT_MS).unref();
  }

  /** Rejects with an AgentError. */
  static async start(launcher: LauncherAddress, sidecar: ContainerRef, listener: HelperListener = {}): Promise<Relay> {
    const heard: HelperListener = { ...listener, onLost: (error) => listener.onLost?.(asRelayError(error)) };
    const options = { startTimeoutMs: START_TIMEOUT_MS, secondLook: WITHOUT_PROC };
    const helper = await Helper.start(throughTunnel(launcher, sidecar), heard, options).catch((error: unknown) => {
      throw asRelayError(error);
    });
    return new Relay(helper);
  }

  get alive(): boolean {
    return this.#helper.alive;
  }

  open(request: StreamRequest, listener: StreamListener): PodStream {
    return this.#helper.open(request, listener);
  }

  /** A file beneath /run/nsprobe. Rejects with a Misconfigured if the file is at fault, and else with an AgentError. */
  async readFile(path: string): Promise<Buffer> {
    return this.#read(READABLE.secret, path).catch((error: unknown) => {
      if (!(error instanceof FileError)) throw error;
      if (error.code === 'ETIMEDOUT') throw new FileTimeout(path);
      if (error.code === 'EINVAL') throw new Misconfigured(`${fullPath(path)} is not a regular file`);
      throw error.code === 'EACCES'
        ? new Misconfigured(`${fullPath(path)} ${UNREADABLE}`)
        : fileProblem(error.code, path);
    });
  }

  /** Undefined if that cannot be read. A sandbox does not list its listeners first, so a part of the table will not do. */
  async survey(): Promise<Survey | undefined> {
    try {
      const tables = await Promise.all([READABLE.tcpTable, READABLE.tcp6Table].map((table) => this.#read(table, '')));
      return {
        listeners: listenersIn(tables.map((table) => table.toString('latin1')).join('\n')),
        hasTapDevice: false,
      };
    } catch (error) {
      if (error instanceof AgentError) return undefined;
      throw error;
    }
  }

  stop(): void {
    this.#helper.stop();
  }

  #read(what: number, path: string): Promise<Buffer> {
    const read = (): Promise<Buffer> =>
      new Promise((resolve, reject) => {
        const chunks: Buffer[] = [];
        let length = 0;
        const fail = (code: string): void => {
          stream.close();
          reject(new FileError(code));
        };
        const stream = this.#helper.openFile(
          { what, path, timeoutMs: READ_TIMEOUT_MS },
          {
            onConnected: () => undefined,
            onData: (chunk) => {
              chunks.push(chunk);
              length += chunk.length;
              if (length > MAX_FILE_BYTES || chunks.length > MAX_CHUNKS) fail('EFBIG');
            },
            onEnd: () => resolve(Buffer.concat(chunks)),
            onTimeout: () => fail('ETIMEDOUT'),
            onError: (error) => reject(error instanceof AgentError ? error : asRelayError(error)),
          },
        );
      });
    return this.#reads.run(read);
  }
}
