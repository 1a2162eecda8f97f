import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { SourceMap, type SourceMapPayload } from 'node:module';
import type { Profiler } from 'node:inspector';
import { basename, join } from 'node:path';
import type { AgentOptions } from '../test/support/cluster/agent.js';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { REPO } from '../test/support/run.js';
import { sum } from './stats.js';

const FILE = 'agent.cpuprofile';

/** An agent that writes a V8 CPU profile into the cluster's folder when it exits. */
export function profiled({ node }: Cluster, env: Record<string, string>): AgentOptions {
  const flags = `--cpu-prof --cpu-prof-interval=250 --cpu-prof-dir=/profile --cpu-prof-name=${FILE}`;
  const folder = join(node.state, 'profile');
  mkdirSync(folder, { recursive: true });
  // The agent is not root.
  chmodSync(folder, 0o777);
  return {
    env: { ...env, NODE_OPTIONS: `${env.NODE_OPTIONS ?? ''} ${flags}` },
    patch: ({ spec }) => {
      const pod = spec!.template.spec!;
      const agent = pod.containers[0]!;
      (pod.volumes ??= []).push({ name: 'profile', hostPath: { path: folder } });
      (agent.volumeMounts ??= []).push({ name: 'profile', mountPath: '/profile' });
      // The samples are held in memory.
      delete agent.resources?.limits;
    },
  };
}

/** Cuts the profile to the measurement, maps it to the sources, saves it for DevTools and prints where time went. */
export function saveProfile({ node }: Cluster, path: string, since: bigint, durationMs: number): void {
  const written = join(node.state, 'profile', FILE);
  const whole = JSON.parse(readFileSync(written, 'utf8')) as Profiler.Profile;
  rmSync(written);
  const profile = cut(whole, Number(since / 1000n), durationMs * 1000);
  for (const { callFrame } of profile.nodes) mapToSource(callFrame);
  writeFileSync(path, JSON.stringify(profile));

  const frames = new Map(profile.nodes.map(({ id, callFrame }) => [id, callFrame]));
  const busy = profile.samples.map((id) => frames.get(id)!).filter(({ functionName }) => functionName !== '(idle)');
  printShares(
    'file',
    busy.map(({ url, functionName }) => url || `(native) ${functionName}`),
  );
  printShares(
    'function',
    busy.map(({ functionName, url, lineNumber }) => `${functionName} ${url && `${url}:${lineNumber + 1}`}`),
  );
  console.log(`The whole profile is in ${path}\n`);
}

/** Times are in microseconds on the monotonic clock, which the agent shares with this process. */
function cut(profile: Profiler.Profile, startTime: number, duration: number): Required<Profiler.Profile> {
  let time = profile.startTime;
  const times = profile.timeDeltas!.map((delta) => (time += delta));
  const inside = (_: number, index: number) => times[index]! >= startTime && times[index]! < startTime + duration;
  const timeDeltas = profile.timeDeltas!.filter(inside);
  return {
    ...profile,
    startTime,
    endTime: startTime + sum(timeDeltas),
    samples: profile.samples!.filter(inside),
    timeDeltas,
  };
}

const sourceMaps = new Map<string, SourceMap>();

/** The image's bundle is built from the same sources as dist/, so the maps there fit it. */
function mapToSource(frame: Profiler.ProfileNode['callFrame']): void {
  const path = join(REPO, 'dist', `${frame.url.split('/dist/')[1] ?? basename(frame.url)}.map`);
  if (!frame.url.startsWith('file:') || !existsSync(path)) return;
  const map = sourceMaps.get(path) ?? new SourceMap(JSON.parse(readFileSync(path, 'utf8')) as SourceMapPayload);
  sourceMaps.set(path, map);
  const entry = map.findEntry(frame.lineNumber, frame.columnNumber);
  if (!('originalSource' in entry)) return;
  frame.url = entry.originalSource.replace(/^(\.\.\/)+(node_modules\/)?/, '');
  frame.lineNumber = entry.originalLine;
  frame.columnNumber = entry.originalColumn;
}

function printShares(by: string, samples: string[]): void {
  const counts = new Map<string, number>();
  for (const key of samples) counts.set(key, (counts.get(key) ?? 0) + 1);
  console.log(`\nSelf time of the agent's main thread, by ${by}:`);
  for (const [key, count] of [...counts].sort((a, b) => b[1] - a[1]).slice(0, 25)) {
    console.log(`${((100 * count) / samples.length).toFixed(1).padStart(6)}%  ${key}`);
  }
}
