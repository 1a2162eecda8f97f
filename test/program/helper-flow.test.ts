// Flow control between the agent and the built helper.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { FROM_HELPER, MIN_DATA_COST, RECEIVE_WINDOW } from '../../src/transport/frames.js';
import { withServer } from '../support/probes/loopback.js';
import { NO_HELPER, stallableHelper } from '../support/probes/real-helper.js';
import { flood } from '../support/probes/servers.js';
import { listenTo, openStream } from '../support/probes/streams.js';
import { waitFor } from '../support/wait-for.js';

const at = (port: number) => ({ address: '127.0.0.1', port });
const greeting = () => net.createServer((socket) => socket.end('hello'));

describe.skipIf(NO_HELPER)('a helper', () => {
  test('sends a stalled agent one window of a flood, and goes on with its other streams', async () => {
    const { helper, held, stall } = await stallableHelper();
    const bytesOf = (stream: number) =>
      held.reduce((sum, frame) => sum + (frame.stream === stream ? frame.payload.length : 0), 0);
    const flooding = net.createServer((socket) => flood(socket, 'a'));
    stall();
    await withServer(flooding, async (port) => {
      openStream(helper, at(port));
      await waitFor('the window to fill', () => bytesOf(1) > RECEIVE_WINDOW - 2 * MIN_DATA_COST);
      await withServer(greeting(), async (other) => {
        openStream(helper, at(other));
        await waitFor('the other reply', () => held.some(({ type }) => type === FROM_HELPER.end));
      });
      expect(bytesOf(2)).toBe('hello'.length);
      expect(bytesOf(1)).toBeLessThanOrEqual(RECEIVE_WINDOW);
    });
  });

  test('gathers a drip into few frames, and loses none of it', async () => {
    const { helper, held, stall, resume } = await stallableHelper();
    const server = net.createServer({ noDelay: true });
    const maxFrames = RECEIVE_WINDOW / MIN_DATA_COST;
    stall();
    await withServer(server, async (port) => {
      const { said, chunks } = openStream(helper, at(port));
      const [socket] = (await once(server, 'connection')) as [net.Socket];
      for (let sent = 1; sent <= 1000; sent++) {
        await new Promise((resolve) => socket.write('a', resolve));
        if (sent <= maxFrames) await waitFor('the byte', () => held.length === sent, { intervalMs: 1 });
      }
      socket.end();
      expect(held).toHaveLength(maxFrames);
      resume();
      expect(await said).toBe('a'.repeat(1000));
      expect(chunks.length).toBeLessThan(maxFrames + 10);
    });
  });

  test('carries more than the kernel holds to an app that reads late, and holds up no other stream', async () => {
    const { helper } = await stallableHelper();
    const request = randomBytes(8 * 2 ** 20);
    const server = net.createServer({ pauseOnConnect: true, allowHalfOpen: true });
    await withServer(server, async (port) => {
      const { stream, said } = openStream(helper, at(port));
      stream.write(request);
      stream.finish();
      const [socket] = (await once(server, 'connection')) as [net.Socket];
      for (let round = 0; round < 400; round++) {
        expect(await withServer(greeting(), (other) => listenTo(helper, at(other)))).toBe('hello');
      }
      const received = await buffer(socket.iterator({ destroyOnReturn: false }));
      expect(received.equals(request)).toBe(true);
      socket.end('done');
      expect(await said).toBe('done');
    });
  });

  test('carries a long reply whole', async () => {
    const { helper } = await stallableHelper();
    const reply = randomBytes(2 * 2 ** 20);
    const server = net.createServer((socket) => socket.end(reply));
    expect((await withServer(server, (port) => listenTo(helper, at(port)))) === reply.toString('latin1')).toBe(true);
  });
});
