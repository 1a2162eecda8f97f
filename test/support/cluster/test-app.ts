import { connect } from 'node:net';
import { writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { waitFor } from '../wait-for.js';

/**
 * What the app does with a new connection. `ok` and `503` answer HTTP/1 so, and a gRPC health check with SERVING and
 * NOT_SERVING. `hang` reads and never answers. `drip` sends a 200 and then a byte every 100 ms, and `stream` a 200
 * and then bytes without end. `think` takes 5 ms, and sends a 200's head and body apart. `closed` does not listen.
 * `exit` exits with status 1. `slow` answers after 750 ms. `spin` hangs and keeps a CPU busy, `read` hangs and reads its
 * file over and over, and `deaf` listens but accepts nothing.
 */
export type AppMode =
  'ok' | '503' | 'hang' | 'drip' | 'stream' | 'think' | 'closed' | 'exit' | 'slow' | 'spin' | 'read' | 'deaf';

export interface AppStats {
  /** Counted since the container started. */
  connections: number;
  requests: number;
  /** Connections that are open now. */
  open: number;
  /** When the ports last opened, as from Date.now(); 0 while they are closed. */
  listeningSince: number;
}

/** Remote control of one running test app (images/app.c). */
export class TestApp {
  constructor(readonly controlSocket: string) {}

  /** Resolves once the mode is in force. Waits for the app to start, if need be. */
  setMode(mode: AppMode): Promise<AppStats> {
    return this.#order(mode);
  }

  /** Decides the mode in which the container begins after each later restart. */
  setStartMode(mode: AppMode): void {
    writeFileSync(`${this.controlSocket}.start`, mode);
  }

  stats(): Promise<AppStats> {
    return this.#order('stats');
  }

  /** When each of the latest 2,048 connections came, as from Date.now(). With a port, only those to it. */
  async arrivals(port?: number): Promise<number[]> {
    const all = await this.#order<[time: number, port: number][]>('arrivals');
    return all.filter(([, to]) => to === (port ?? to)).map(([time]) => time);
  }

  /** Waits for `count` more connections: the way to let probes happen before asserting that nothing changed. */
  async waitForConnections(count: number): Promise<void> {
    const wanted = (await this.stats()).connections + count;
    await waitFor(`${count} more connections`, async () => (await this.stats()).connections >= wanted);
  }

  #order<T>(order: string): Promise<T> {
    return waitFor(
      'the test app to answer',
      async () => JSON.parse(await text(connect(this.controlSocket).end(order))) as T,
    );
  }
}
