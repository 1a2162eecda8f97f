import { readdir, readFile } from 'node:fs/promises';
import { getHeapStatistics } from 'node:v8';
import { Counter, Gauge, type Registry } from 'prom-client';

/** prom-client's default set samples the event loop a hundred times a second, and fails `promtool check metrics`. */
export function registerProcessMetrics(registry: Registry): void {
  const registers = [registry];
  const gauge = (name: string, help: string, read: () => number | Promise<number>): Gauge =>
    new Gauge({
      name,
      help,
      registers,
      async collect() {
        try {
          this.set(await read());
        } catch {
          // With no descriptor left the last value stands, so that the scrape can still show the errors.
        }
      },
    });

  gauge('process_start_time_seconds', 'When the process started.', () => Math.round(performance.timeOrigin / 1000));
  gauge('process_resident_memory_bytes', 'Resident memory.', () => process.memoryUsage.rss());
  gauge('process_open_fds', 'Open descriptors.', async () => (await readdir('/proc/self/fd')).length - 1);
  gauge('process_max_fds', 'The limit on open descriptors.', async () =>
    Number(/^Max open files +(\d+)/m.exec(await readFile('/proc/self/limits', 'latin1'))?.[1]),
  );
  gauge('nodejs_heap_size_used_bytes', 'JavaScript heap in use.', () => getHeapStatistics().used_heap_size);
  new Counter({
    name: 'process_cpu_seconds_total',
    help: 'User and system CPU time, without the helpers.',
    registers,
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
}
